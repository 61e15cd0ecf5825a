// The node's status: the badge, the banner, the counts on the tabs and the table of facts.

import { get } from "../lib/api.js";
import { byId, h, show } from "../lib/dom.js";
import { connection, on } from "../lib/events.js";
import { loader } from "../lib/loader.js";
import { name, sentence } from "../lib/text.js";
import { count, counted } from "../lib/wording.js";

const UNSEEN_REFRESH_MS = 30_000;
const CUT_OFF = {
  silent: ["Not answering", "The node has stopped answering: it may be busy, suspended or stuck. What you see may be out of date."],
  down: ["Offline", "The node cannot be reached, so what you see may be out of date. If it was started again, `lightbin page` prints its new link."],
  refused: ["Locked", "Open the link that `lightbin page` prints."],
};

/** The latest reply of /v1/status. */
export const status = {};
const firstReading = Promise.withResolvers();
export const statusIsKnown = firstReading.promise;
let isStale = false;

function showCondition() {
  const isUnread = isStale && ["Unknown", "The node’s status cannot be read."];
  const [label, ...troubles] = CUT_OFF[connection.state] || isUnread ||
    (status.problems?.length ? ["Needs attention", ...status.problems] : [status.name ? "Healthy" : "Connecting"]);
  byId("health").textContent = label;
  byId("health").className = `chip ${troubles.length ? "bad" : status.name ? "good" : ""}`;
  show(byId("trouble"), troubles.map((trouble) => h("p.banner", {}, sentence(trouble))));
}

function facts() {
  const tolerated = status.tolerance ? `${count(status.tolerance)} may be offline or dishonest` : "none may be offline";
  return {
    Objects: count(status.objects),
    Members: `${count(status.members)}, with ${counted(status.linked.length, "direct link")}`,
    Sealers: `${count(status.sealers)}, of which ${tolerated}`,
    Epoch: `${status.epoch}, ${status.phase === "idle" ? "at rest" : `round ${status.round} (${status.phase})`}`,
    "Waiting for": status.waiting_for.length && status.waiting_for.map((each, index) => [index > 0 && ", ", name(each)]),
    "Queued changes": status.unsealed && count(status.unsealed),
    Address: status.address ?? "None: it only dials out",
    "Group id": status.group.slice(0, 16),
  };
}

function present(latest) {
  isStale = !latest;
  Object.assign(status, latest);
  showCondition();
  if (!latest) return;
  document.title = status.questions ? `(${count(status.questions)}) lightbin` : "lightbin";
  byId("question-count").textContent = status.questions ? count(status.questions) : "";
  byId("identity").replaceChildren(name(status.name));
  show(byId("facts"), Object.entries(facts()).map(([label, value]) =>
    value ? h("div", {}, h("dt", {}, label), h("dd", {}, value)) : null));
  firstReading.resolve();
}

function countMotions(reply) {
  const undecided = reply?.motions.filter((motion) => !motion.backers.includes(status.name));
  byId("motion-count").textContent = undecided?.length ? count(undecided.length) : "";
}

export function watchStatus() {
  // The badge tells of a failure here.
  const quietly = (path) => get(path).catch(() => null);
  const header = document.querySelector("header");
  const { refresh } = loader(header, ["health", "questions"], () => quietly("status"), present);
  loader(header, ["motions"], () => statusIsKnown.then(() => quietly("group/motions")), countMotions);
  on(["connection"], showCondition);
  // A tab that is out of sight gets no events, but its title still counts the questions.
  setInterval(() => (document.hidden || isStale) && refresh(), UNSEEN_REFRESH_MS);
  if (document.hidden) refresh();
}
