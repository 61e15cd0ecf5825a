// An object as people know it: by its title and link, with its name beneath.

import { button, h } from "../lib/dom.js";
import { link, name, paragraph } from "../lib/text.js";

/** Objects are named by strangers, and one may be called "constructor". */
export const detailsOf = (reply, object) =>
  (Object.hasOwn(reply.details, object) ? reply.details[object] : {});

const titleOf = (object, { title }) => (title?.trim() ? paragraph(title) : name(object));
const nameIfHidden = (object, { title, url }) =>
  title?.trim() && object !== title && !(object === url && link(url)) && name(object);

/** For lists. A long title is cut short there, but a name never is. */
export function label(object, details, open) {
  const title = titleOf(object, details);
  return h("div.label", {},
    open ? button("title", `open ${object}`, title, () => open(object)) : h("span.title", {}, title),
    h("div.byline", {}, nameIfHidden(object, details), link(details.url, { isBrief: true })));
}

export function description(object, details, heading) {
  const url = link(details.url);
  const others = Object.entries(details).filter(([field]) => field !== "title" && !(field === "url" && url));
  return h("div.description", {},
    h(`${heading}.title`, {}, titleOf(object, details)),
    h("div.byline", {}, nameIfHidden(object, details), url),
    others.length > 0 && h("dl", {}, others.map(([field, text]) =>
      h("div", {}, h("dt", {}, name(field)), h("dd", {}, paragraph(text))))));
}
