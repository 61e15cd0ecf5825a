// A score, and the group's result, each in a few words and a picture.

import { h } from "../lib/dom.js";
import * as say from "../lib/wording.js";
import { status } from "./health.js";

const SURE_FROM = 0.6;
const SURE_WITH_NO_REPORT_FROM = 0.8;

export const estimate = (value) => say.rating(value, status.scale, { isEstimate: true });
export const ownOpinion = (score) => (score.own ? score.rating ?? score.value : null);

export const opinionChip = (value) =>
  h(`span.chip.${{ true: "good", false: "bad", null: "" }[value] ?? "rated"}`, {}, say.opinion(value, status.scale));

export function scoreChip(score) {
  if (score.own) return opinionChip(ownOpinion(score));
  const sureness = Math.max(score.probability, 1 - score.probability);
  if (!score.reported && !(score.scored && sureness >= SURE_WITH_NO_REPORT_FROM)) return h("span.chip", {}, "Unknown");
  if (score.rating !== null) return h("span.chip.guess.rated", {}, `About ${estimate(score.rating)}`);
  if (sureness < SURE_FROM) return h("span.chip.guess", {}, "Unsure");
  const tone = score.reported ? (score.value ? "good" : "bad") : "";
  return h(`span.chip.guess.${tone}`, {}, score.value ? "Likely yes" : "Likely no");
}

export function scoreBasis(score) {
  const own = ownOpinion(score);
  const published = score.published === null ? score.own && "private"
    : score.published === own ? "published" : `the group has “${say.opinion(score.published, status.scale)}”`;
  const parts = score.own ? ["Your opinion"] : [
    score.passed && "You passed",
    score.reported > 0 && score.rating === null && `${say.chance(score.probability)} chance of yes`,
    score.reported ? say.counted(score.reported, "report") : "Nobody has reported",
    score.reported > 0 && !score.scored && "provisional",
  ];
  return [...parts, published].filter(Boolean).join(" · ");
}

export const groupMark = (group) => h(`span.mark.group-${group}`, {}, say.groupLetter(group));

/** The share or mean rating, with its interval as a bar. */
export function sharedFigure(verdict) {
  if (!verdict.reported) return h("div.figure", {}, h("span.quiet", {}, "Nobody has reported"));
  const isRated = verdict.rating !== null;
  const [from, to] = isRated ? status.scale : [0, 1];
  const values = isRated ? [verdict.rating, verdict.rating_low, verdict.rating_high] : [verdict.share, verdict.low, verdict.high];
  const [at, low, high] = values.map((value) => `${(100 * (value - from) / (to - from)).toFixed(1)}%`);
  const [middle, least, most] = values.map(isRated ? estimate : say.percent);
  return h("div.figure", {},
    h("strong", {}, middle),
    h("span.bar", { "--at": at, "--low": low, "--high": high }),
    h("span.quiet", {}, least === most ? "" : `${least} to ${most} · `, say.counted(verdict.reported, "report")));
}

export function sharedByGroup(verdict) {
  if (!verdict.reported || verdict.by_group.length < 2) return null;
  return h("div.by-group", {},
    verdict.rating !== null && h("span", {}, "Liked by"),
    verdict.by_group.map((share, group) => h("span", {}, groupMark(group), ` ${say.percent(share)}`)),
    verdict.bridges && h("span.chip.good", {}, "Bridges"),
    verdict.divides && h("span.chip.warn", {}, "Divides"));
}
