// This member's own opinions and predictions.

import { byId, h } from "../lib/dom.js";
import { count, percent } from "../lib/wording.js";
import { browser } from "../parts/browser.js";
import { detailsOf, label } from "../parts/described.js";
import { openObject } from "../parts/object.js";
import { scoreBasis, scoreChip } from "../parts/verdicts.js";

function summaryOf({ provisional, unscored, expected_error: error, are_guesses: areGuesses }) {
  if (provisional) return `The group has yet to settle ${count(provisional)} of these.`;
  if (unscored || error < 0.005) return "";
  const doubt = `about ${percent(error)} of all your predictions to be wrong.`;
  return areGuesses ? `These are close to guesses: expect ${doubt}` : `Expect ${doubt}`;
}

export const enter = browser(byId("scores"), {
  path: "scores",
  orders: { best: "Best first", worst: "Worst first", doubtful: "Most doubtful", oldest: "Oldest first" },
  present: (reply) => ({
    summary: summaryOf(reply),
    rows: reply.scores.map((score) => h("li", {},
      label(score.object, detailsOf(reply, score.object), openObject),
      h("div.score", {}, scoreChip(score), h("span.quiet", {}, scoreBasis(score))))),
  }),
});
