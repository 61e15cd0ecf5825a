// One object in a dialog: its details, the user's opinion, the reasons and the group's result.

import { get, post } from "../lib/api.js";
import { button, byId, h, onKey, show } from "../lib/dom.js";
import { tell } from "../lib/events.js";
import { loader } from "../lib/loader.js";
import { act, announceChange, confirmed, quoted } from "../lib/notices.js";
import { name } from "../lib/text.js";
import * as say from "../lib/wording.js";
import { description, detailsOf } from "./described.js";
import { status } from "./health.js";
import { picker } from "./picker.js";
import { reasonsFor } from "./reasons.js";
import { ownOpinion, scoreBasis, scoreChip, sharedByGroup, sharedFigure } from "./verdicts.js";

const dialog = byId("object");
/** Of the dialog that is open: its `object` and `choices`, the user's `own` opinion, and the `earlier` ones. */
let opened;
let saving = Promise.resolve();

/** One after another, so that the last key pressed is the one that holds, even if the dialog has closed. */
function inTurn(verb, work) {
  const target = opened;
  if (target.own === undefined) return;
  saving = saving.then(() => act(`${verb} your opinion on ${quoted(target.object)}`, async () => {
    await work(target);
    await refresh();
  }));
}

async function save(target, opinion, publish = false) {
  const reply = await post("opinions", { opinions: { [target.object]: opinion }, publish });
  target.own = opinion;
  return reply;
}

const choose = (opinion) => inTurn("save", async (target) => {
  const before = target.own;
  await save(target, opinion);
  if (before !== opinion) target.earlier.push(before);
});

const undo = () => inTurn("undo", async (target) => {
  if (target.earlier.length) await save(target, target.earlier.at(-1));
  target.earlier.pop();
});

const publish = () => inTurn("publish", async (target) =>
  announceChange(await save(target, target.own, true), target.own === null ? "Withdrawn." : "Published."));

function standingInWords(score) {
  const own = ownOpinion(score);
  const [mine, theirs] = [own, score.published].map((each) => `“${say.opinion(each, status.scale)}”`);
  const yours = score.own ? `Yours is ${mine}.` : score.passed ? "You passed on it." : "You have given none.";
  if (score.published === null) return score.own ? `${yours} It is private, unless the group asks you about this object.` : yours;
  return `${yours} The group ${own === score.published ? "has it" : `still has your earlier ${theirs}`}.`;
}

const standing = (score) => [
  h("p.quiet", {}, standingInWords(score)),
  opened.earlier.length > 0 && button("plain", "undo", ["Undo ", h("kbd", {}, "U")], undo),
  score.own && button("plain", "clear", "Clear", () => choose(null)),
  ownOpinion(score) !== score.published && button("primary", "publish", score.own ? "Publish" : "Withdraw it", publish),
];

const read = (signal) => Promise.all([
  get("explanation", { object: opened.object }, signal),
  get("peers", {}, signal),
  // The paper's strategy has no shared result, and the rest is worth showing without it.
  get("consensus", { object: opened.object }, signal).catch(() => null),
]);

function present([explanation, { peers }, consensus]) {
  const { score } = explanation;
  opened.own = ownOpinion(score);
  const verdict = consensus?.verdicts[0];
  show(byId("described"), description(score.object, detailsOf(explanation, score.object), "h2"),
    !score.own && h("div.score", {}, scoreChip(score), h("span.quiet", {}, scoreBasis(score))));
  opened.choices.mark((value) => value === opened.own);
  show(byId("standing"), standing(score));
  show(byId("reasons"), reasonsFor(explanation, new Map(peers.map((peer) => [peer.name, peer.leaning]))));
  show(byId("shared"), verdict && [
    h("h3", {}, status.scale ? "The members’ mean rating" : "Members who would say yes"),
    sharedFigure(verdict),
    sharedByGroup(verdict),
  ]);
  byId("object-body").classList.remove("blank");
}

const { refresh, anew } = loader(byId("object-body"), ["scores"], read, present);

export function openObject(object) {
  opened = { object, earlier: [], choices: picker(status.scale, choose, { canPass: false }) };
  byId("opinion").replaceChildren(opened.choices.element);
  byId("object-body").classList.add("blank");
  // All that is outside a modal dialog is out of reach.
  dialog.append(byId("notices"));
  dialog.showModal();
  anew();
}

dialog.onclose = () => dialog.open || document.body.append(byId("notices"));
dialog.querySelector(".close").onclick = () => dialog.close();
onKey(dialog, (key) => (key === "u" ? undo() : opened.choices.press(key)));

byId("retire").onclick = async () => {
  const { object } = opened;
  if (!(await confirmed("Retire", "Retire ", name(object), "? It leaves every member’s questions and scores."))) return;
  act(`retire ${quoted(object)}`, async () => {
    const receipt = await post("objects/retire", { objects: [object] });
    dialog.close();
    announceChange(receipt, "Retired.");
    tell("scores");
  });
};
