// What the group as a whole makes of each object.

import { byId, h, show } from "../lib/dom.js";
import { browser } from "../parts/browser.js";
import { detailsOf, label } from "../parts/described.js";
import { status } from "../parts/health.js";
import { opinionMap } from "../parts/map.js";
import { openObject } from "../parts/object.js";
import { sharedByGroup, sharedFigure } from "../parts/verdicts.js";

function present(reply) {
  show(byId("map"), opinionMap(reply.standpoints));
  const figure = status.scale ? "The members’ mean rating" : "The share of members who would say yes";
  return {
    summary: `${figure}, with the range in which it likely lies.`,
    rows: reply.verdicts.map((verdict) => h("li", {},
      h("div", {}, label(verdict.object, detailsOf(reply, verdict.object), openObject), sharedByGroup(verdict)),
      sharedFigure(verdict))),
  };
}

export const enter = browser(byId("result"), {
  path: "consensus",
  orders: { best: "Best first", worst: "Worst first", bridging: "Most bridging", divisive: "Most divisive", oldest: "Oldest first" },
  present,
});
