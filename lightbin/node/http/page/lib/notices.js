// What became of the user's actions. A failure stays until it is dismissed or the action is repeated.

import { button, byId, h } from "./dom.js";
import { connection } from "./events.js";
import { sentence, spelt } from "./text.js";

const NEWS_MS = 8000;
const MOST_FAILURES = 3;

const underWay = new Set();
let newsTimer;

export function announce(...words) {
  byId("news").replaceChildren(h("p.notice", {}, h("span", {}, ...words)));
  clearTimeout(newsTimer);
  newsTimer = setTimeout(() => byId("news").replaceChildren(), NEWS_MS);
}

export function announceChange({ sealed, motion }, done) {
  if (!sealed) announce("That is saved, and takes effect once enough sealers are online.");
  else if (motion?.needed) announce("That is now a motion, which waits for the sealers’ approval.");
  else announce(done);
}

/** `what` completes "Could not …". Resolves to whether the work was done. A double click does it once. */
export async function act(what, work) {
  if (underWay.has(what)) return false;
  const failures = byId("failures");
  const clear = () => [...failures.children].find((each) => each.dataset.what === what)?.remove();
  clear();
  underWay.add(what);
  document.body.classList.add("working");
  try {
    // A stuck node would carry it out at some later time, when the user no longer expects that.
    if (connection.state === "silent") throw new Error("the node does not answer");
    await work();
    return true;
  } catch (error) {
    const words = h("span", {}, h("strong", {}, `Could not ${what}. `), sentence(error.message));
    failures.append(h("p.notice.failure", { "data-what": what }, words, button("plain", what, "Dismiss", clear)));
    if (failures.children.length > MOST_FAILURES) failures.firstChild.remove();
    return false;
  } finally {
    underWay.delete(what);
    document.body.classList.toggle("working", underWay.size > 0);
  }
}

/** For a name within `what`, where it cannot have an element of its own. */
export const quoted = (name) => `“\u2068${spelt(name)}\u2069”`;

export function confirmed(verb, ...consequence) {
  const dialog = byId("confirming");
  byId("consequence").replaceChildren(...consequence);
  dialog.querySelector("[value=yes]").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
