// Strangers' text. It stays text, hides nothing, and cannot reorder what is around it.

import { h } from "./dom.js";

const JOINING = String.raw`[[\p{L}\p{M}\p{Extended_Pictographic}\p{Emoji_Modifier}]--[\p{sc=Latn}\p{sc=Grek}\p{sc=Cyrl}]]`;
const RIGHT_TO_LEFT = /[\p{sc=Arab}\p{sc=Hebr}\p{sc=Syrc}\p{sc=Thaa}\p{sc=Nkoo}]/u;
// Persian, Indic scripts and emoji need their joiners, and some flags their tags.
const UNSEEN = new RegExp(
  String.raw`((?<=${JOINING})[\u200c\u200d](?=${JOINING})|\u{1f3f4}[\u{e0061}-\u{e007a}]{5}\u{e007f})` +
    String.raw`|[[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]--\p{Variation_Selector}]`,
  "gv",
);

/** What cannot be seen is spelt out, so that two names that differ also look different. */
export function spelt(text, allowed = "") {
  if (RIGHT_TO_LEFT.test(text)) allowed += "\u200e\u200f\u061c";
  return text.replace(UNSEEN, (found, isNeeded) =>
    isNeeded || allowed.includes(found) ? found : `\\u{${found.codePointAt(0).toString(16)}}`);
}

export const name = (text) =>
  h("bdi.name", {}, spelt(text).replace(/^\s|\s$|(?<=\s)\s/g, "␣"));

export const paragraph = (text) => h("bdi.prose", {}, spelt(text, "\n\r\t\u00ad"));

/** Gives nothing for any scheme but http and https. It shows where the link really leads. */
export function link(text, { isBrief = false } = {}) {
  const url = /^https?:\/\//i.test(text ?? "") && URL.parse(text);
  if (!url) return null;
  const attributes = { href: url.href, target: "_blank", rel: "noopener noreferrer", dir: "ltr" };
  return h("a.link", attributes, url.host, !isBrief && h("span", {}, `${url.pathname}${url.search}`.replace(/^\/$/, "")));
}

/** A message of the node's, in which commands stand between backticks. */
export function sentence(text) {
  const whole = spelt(text).replace(/^[a-z]/, (first) => first.toUpperCase()).replace(/(?<![.?])$/, ".");
  return whole.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
}
