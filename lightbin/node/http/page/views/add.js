// Adding objects: one with its title and link, or a pasted list.

import { post } from "../lib/api.js";
import { byId, h, show } from "../lib/dom.js";
import { act, announceChange } from "../lib/notices.js";
import { count, counted } from "../lib/wording.js";
import { label } from "../parts/described.js";

const MOST_PREVIEWED = 3;
// A spreadsheet quotes a cell that has a tab, a line break or a quotation mark in it.
const CELL = /(?:"((?:[^"]|"")*)"|([^\t\n]*))(\t|\n|$)/g;

const isLink = (text) => /^https?:\/\/\S+$/i.test(text);
const entry = (object, title, url) => [object || url || title, { ...(title && { title }), ...(url && { url }) }];

function* rowsIn(text) {
  let cells = [];
  for (const [, inQuotes, bare, end] of text.matchAll(CELL)) {
    cells.push((bare ?? inQuotes.replaceAll('""', '"')).trim());
    if (end === "\t") continue;
    if (cells.some(Boolean)) yield cells.filter(Boolean);
    cells = [];
  }
}

/** The first cell is the name. Of the others, the first link is the link, and the rest are the title. */
function objectsIn(text) {
  return new Map(rowsIn(text).map((cells) => {
    const url = cells.find(isLink);
    return entry(cells[0], cells.slice(1).filter((cell) => cell !== url).join(" · "), url);
  }));
}

function onSubmit(form, objectsOf) {
  form.onsubmit = (event) => {
    event.preventDefault();
    act(`add ${form === many ? "the list" : "the object"}`, async () => {
      const objects = objectsOf(form.elements);
      if (!objects.size || objects.has("")) throw new Error("give a name, a title or a link");
      const receipt = await post("objects/add", { objects: [...objects.keys()], details: Object.fromEntries(objects) });
      const known = receipt.known ?? 0;
      announceChange(receipt, `Added ${counted(objects.size - known, "object")}.${known ? ` The group had ${count(known)} already.` : ""}`);
      form.reset();
      preview();
      form.elements[0].focus();
    });
  };
}

function preview() {
  const objects = objectsIn(many.elements.lines.value);
  const first = [...objects.entries().take(MOST_PREVIEWED)];
  show(byId("preview"), first.map(([object, details]) => h("li", {}, label(object, details))),
    objects.size > first.length && h("li.quiet", {}, `and ${count(objects.size - first.length)} more`));
}

const many = byId("add-many");
many.oninput = preview;
onSubmit(many, ({ lines }) => objectsIn(lines.value));
onSubmit(byId("add-one"), ({ object, heading, link }) =>
  new Map([entry(...[object, heading, link].map((field) => field.value.trim()))]));

export const enter = preview;
