// Answering the group's questions, one at a time.

import { get, post } from "../lib/api.js";
import { byId, h, onKey, show } from "../lib/dom.js";
import { loader } from "../lib/loader.js";
import { act, announce, quoted } from "../lib/notices.js";
import { sentence } from "../lib/text.js";
import { count } from "../lib/wording.js";
import { description, detailsOf, label } from "../parts/described.js";
import { status } from "../parts/health.js";
import { openObject } from "../parts/object.js";
import { picker } from "../parts/picker.js";
import { opinionChip } from "../parts/verdicts.js";

const UNDO_S = 8;
const MOST_LISTED = 5;
const MOST_FETCHED = 100;
// If the question changes by itself, a key that was meant for the old one must not answer the new.
const REACTION_MS = 700;

let waiting = { total: 0, objects: [], details: {}, asking: true };
let current, choices;
let changedAt = -Infinity;
/** Answers that the node's list does not reflect yet. */
const sending = new Set();
const postponed = new Set();
/** The latest first. */
let answered = [];

function queue() {
  const open = new Set(waiting.objects).difference(sending);
  return [...open.difference(postponed), ...postponed.values().filter((object) => open.has(object))];
}

const restingWords = () => (waiting.asking
  ? ["Nothing is waiting", "New questions appear here as they come."]
  : ["This node asks you nothing", "To be asked, start it with `lightbin node run --ask`. You can give an opinion on any object under “Scores”."]);

function render({ byUser = false } = {}) {
  const open = queue();
  if (!open.includes(current)) {
    if (!byUser && current !== undefined) changedAt = performance.now();
    current = open[0];
  }
  const [title, hint] = restingWords();
  const hadFocus = byId("answering").contains(document.activeElement);
  show(byId("question"), open.length
    ? description(current, detailsOf(waiting, current), "h3")
    : h("div.resting", {}, h("h3", {}, title), h("p.quiet", {}, sentence(hint))));
  byId("answering").hidden = !open.length;
  if (hadFocus && !open.length) byId("questions").focus({ preventScroll: true });
  byId("waiting").textContent = `${count(waiting.total - waiting.objects.length + open.length)} waiting`;
  byId("queue").hidden = open.length < 2;
  show(byId("upcoming"), open.filter((object) => object !== current).slice(0, MOST_LISTED)
    .map((object) => h("li", {}, label(object, detailsOf(waiting, object)))));
  show(byId("answered"), answered.slice(0, MOST_LISTED).map(({ object, details, opinion }) =>
    h("li", {}, label(object, details, change), opinionChip(opinion))));
  byId("undo").ariaDisabled = !answered.length;
}

const { refresh, anew } = loader(byId("asking"), ["questions"],
  (signal) => get("questions", { limit: MOST_FETCHED + postponed.size }, signal),
  (reply) => {
    waiting = reply;
    render();
  });

const isReady = () => current !== undefined && byId("answering").checkVisibility() &&
  performance.now() > changedAt + REACTION_MS;

async function answer(opinion) {
  if (!isReady()) return;
  const object = current;
  const given = { object, opinion, details: detailsOf(waiting, object) };
  sending.add(object);
  postponed.delete(object);
  answered = [given, ...answered.filter((each) => each.object !== object)].slice(0, MOST_FETCHED);
  render({ byUser: true });
  given.isSaved = act(`save your answer on ${quoted(object)}`, () => post("answers", { object, opinion, undo_s: UNDO_S }));
  if (await given.isSaved) await refresh();
  else answered = answered.filter((each) => each !== given);
  sending.delete(object);
  render();
}

/** An answer that is still held is asked again. One that is handed in can be changed in its dialog. */
async function change(object) {
  const given = answered.find((each) => each.object === object);
  answered = answered.filter((each) => each !== given);
  if (!given || !(await given.isSaved)) return;
  const isDone = await act(`undo your answer on ${quoted(object)}`, async () => {
    try {
      await post("answers/undo", { object });
    } catch (error) {
      if (error.status !== 409) throw error;
      openObject(object);
      return announce("That answer is handed in already. You can change it here.");
    }
    await refresh();
    sending.delete(object);
    current = object;
  });
  if (!isDone) answered.unshift(given);
  render({ byUser: true });
}

const undo = () => answered.length && change(answered[0].object);

function postpone() {
  if (!isReady()) return;
  postponed.delete(current);
  postponed.add(current);
  current = undefined;
  render({ byUser: true });
}

const openLink = () => byId("question").querySelector("a")?.click();

byId("undo").onclick = undo;
byId("later").onclick = postpone;
onKey(byId("questions"), (key) => {
  const command = { u: undo, l: postpone, o: openLink }[key];
  command?.();
  return command || choices.press(key);
});

export function enter() {
  choices ??= picker(status.scale, answer, { canPass: true });
  byId("answer").replaceChildren(choices.element);
  anew();
}
