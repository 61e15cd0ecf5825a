// Why a score is what it is, as a sum that starts from the baseline and ends at the score.

import { h } from "../lib/dom.js";
import { name } from "../lib/text.js";
import * as say from "../lib/wording.js";
import { status } from "./health.js";
import { estimate } from "./verdicts.js";

const MOST_NAMED = 8;
const NO_WEIGHT = 0.005;

const said = ({ peer, rating, value }) =>
  [name(peer), rating === null ? ` said ${value ? "yes" : "no"}` : ` gave ${say.rating(rating, status.scale)}`];
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

function effect(reason, step, leaning) {
  if (Math.abs(step) < NO_WEIGHT) return leaning === "muted" ? "You muted this member." : "This carries no weight for you.";
  const direction = step > 0 ? "raises" : "lowers";
  if (leaning === "pinned") return `You pinned this member. This ${direction} it.`;
  if (reason.rating !== null) {
    const isAgainst = step > 0 !== reason.value;
    return `This ${direction} it${isAgainst ? ", given how this member’s ratings compare with yours" : ""}.`;
  }
  return reason.weight < 0 ? `You two tend to disagree, so it is read in reverse and ${direction} it.` : `This ${direction} it.`;
}

const line = (what, why, total) =>
  h("li", {}, h("div", {}, what, why && h("div.quiet", {}, why)), h("span.total", {}, total));

function sumOf({ score, reasons, baseline }, leanings) {
  const isRated = score.rating !== null;
  const stepOf = (reason) => (isRated ? reason.shift : reason.value ? reason.weight : -reason.weight);
  const inWords = isRated
    ? (total) => estimate(Math.min(Math.max(total, status.scale[0]), status.scale[1]))
    : (logOdds) => say.chance(1 / (1 + Math.exp(-logOdds)));
  let total = isRated ? score.rating - sum(reasons.map(stepOf)) : baseline;
  const after = (step) => [
    h("span.quiet", { "aria-hidden": true }, Math.abs(step) < NO_WEIGHT ? "" : step > 0 ? "↑ " : "↓ "),
    inWords((total += step)),
  ];
  const rest = reasons.slice(MOST_NAMED);
  return h("ol.list.sum", {},
    line("Starting point", "Mostly how much you tend to like things.", inWords(total)),
    reasons.slice(0, MOST_NAMED).map((reason) =>
      line(said(reason), effect(reason, stepOf(reason), leanings.get(reason.peer)), after(stepOf(reason)))),
    rest.length > 0 && line(say.counted(rest.length, "lesser report"), "Taken together.", after(sum(rest.map(stepOf)))),
    line(h("strong", {}, isRated ? "Your predicted rating" : "Chance that you say yes"),
      !score.scored && "Provisional: more reports may come.", h("strong", {}, inWords(total))));
}

export function reasonsFor(explanation, leanings) {
  const { score, reasons, baseline } = explanation;
  if (!reasons.length) {
    return [h("h3", {}, "What others said"), h("p.quiet", {}, "No other member’s report is behind this score.")];
  }
  if (!score.own && baseline !== null) return [h("h3", {}, "Why this prediction"), sumOf(explanation, leanings)];
  const more = reasons.length - MOST_NAMED;
  return [h("h3", {}, "What others said"), h("ul.list.brief", {},
    reasons.slice(0, MOST_NAMED).map((reason) => h("li", {}, h("div", {}, said(reason)))),
    more > 0 && h("li.quiet", {}, `and ${say.count(more)} more`))];
}
