// The opinion groups: a map on which members of like taste lie close together, and who is in each.

import { h, svg } from "../lib/dom.js";
import { name, spelt } from "../lib/text.js";
import { count, counted, groupLetter } from "../lib/wording.js";
import { status } from "./health.js";
import { groupMark } from "./verdicts.js";

const [WIDTH, HEIGHT, MARGIN] = [320, 230, 34];
const MOST_NAMED = 12;

/** Fits the standpoints into the picture, at one scale for both directions. */
function projection(standpoints) {
  const [across, down] = ["x", "y"].map((axis) => {
    const values = standpoints.map((each) => each[axis]);
    const [least, most] = [Math.min(...values), Math.max(...values)];
    return { middle: (least + most) / 2, span: Math.max(most - least, 1e-6) };
  });
  const scale = Math.min((WIDTH - 2 * MARGIN) / across.span, (HEIGHT - 2 * MARGIN) / down.span);
  return ({ x, y }) => [WIDTH / 2 + (x - across.middle) * scale, HEIGHT / 2 - (y - down.middle) * scale].map(Math.round);
}

function drawGroup(members, group, place, radius) {
  const points = members.map(place);
  const [x, y] = points.reduce((top, point) => (point[1] < top[1] ? point : top));
  return svg("g", { class: `group-${group}` },
    svg("g", { class: "halo" }, points.map(([cx, cy]) => svg("circle", { cx, cy, r: 18 }))),
    points.map(([cx, cy], index) => svg("circle", { cx, cy, r: radius }, svg("title", {}, spelt(members[index].member)))),
    svg("text", { x, y: y - 21 }, groupLetter(group)));
}

function legendLine(members, group) {
  const isMe = (each) => each.member === status.name;
  const named = members.toSorted((a, b) => isMe(b) - isMe(a)).slice(0, MOST_NAMED);
  return h("li", {}, groupMark(group), h("div", {},
    h("strong", {}, counted(members.length, "member")),
    h("div.names", {},
      named.map((each) => h("span", {}, name(each.member), isMe(each) && " (you)")),
      members.length > MOST_NAMED && h("span", {}, `and ${count(members.length - MOST_NAMED)} more`))));
}

export function opinionMap(standpoints) {
  if (!standpoints.length) return h("p.quiet", {}, "They appear once members have reported.");
  const groups = Object.values(Object.groupBy(standpoints, (each) => each.group));
  const place = projection(standpoints);
  const me = standpoints.find((each) => each.member === status.name);
  const [x, y] = me ? place(me) : [];
  const picture = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "A map of the members listed below" },
    groups.map((members, group) => drawGroup(members, group, place, standpoints.length > 60 ? 3 : 5)),
    me && svg("g", { class: "me" }, svg("circle", { cx: x, cy: y, r: 9 }), svg("text", { x, y: y + 24 }, "You")));
  const meaning = groups.length > 1
    ? "An object bridges if every group is clearly for it. It divides if one is clearly for it and another clearly against."
    : "So far, the reports show no division.";
  return [
    h("p.quiet", {}, "Each dot is a member. Like tastes lie close together."),
    picture,
    h("ul.list.legend", {}, groups.map(legendLine)),
    h("p.quiet", {}, meaning),
  ];
}
