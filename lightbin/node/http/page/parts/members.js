// The members, with this peer's trust in each. A button shows only what the node has confirmed.

import { get, post } from "../lib/api.js";
import { button, byId, h, show } from "../lib/dom.js";
import { loader } from "../lib/loader.js";
import { act, announceChange, confirmed, quoted } from "../lib/notices.js";
import { name, spelt } from "../lib/text.js";
import { status } from "./health.js";

function leaningButton(peer, verb, leaning) {
  const isOn = peer.leaning === leaning;
  const toggle = () => act(`${isOn ? "un" : ""}${verb.toLowerCase()} ${quoted(peer.name)}`, async () => {
    await post("peers/lean", { peer: peer.name, leaning: isOn ? null : leaning });
    await members.refresh();
  });
  return button(leaning, `${verb} ${peer.name}`, verb, toggle, { "aria-pressed": isOn, "aria-label": `${verb} ${spelt(peer.name)}` });
}

async function remove(peer) {
  if (!(await confirmed("Remove", "Move to remove ", name(peer.name), " from the group? To come back, it needs a new invite."))) return;
  act(`remove ${quoted(peer.name)}`, async () =>
    announceChange(await post("group/remove", { name: peer.name }), "Removed, from the next epoch on."));
}

function roleOf({ role, next_role: next }) {
  if (role === next) return role;
  return role ? `${role}, ${next ? `soon ${next}` : "leaving"}` : `joining as ${next}`;
}

function row(peer) {
  const isMe = peer.name === status.name;
  // Two names can look alike, but not two keys.
  const facts = [roleOf(peer), peer.leaning, !isMe && `reputation ${peer.reputation.toFixed(2)}`, peer.linked && "linked", `key ${peer.key.slice(0, 6)}`];
  return h("li", {},
    h("div.label", {},
      h("span.title", {}, name(peer.name), isMe && h("span.quiet", {}, " (you)")),
      h("div.quiet", {}, facts.filter(Boolean).join(" · "))),
    !isMe && h("div.row", {},
      leaningButton(peer, "Pin", "pinned"),
      leaningButton(peer, "Mute", "muted"),
      button("plain", `remove ${peer.name}`, "Remove", () => remove(peer), { "aria-label": `Remove ${spelt(peer.name)}` })));
}

export const members = loader(byId("members"), ["health", "scores"],
  (signal) => get("peers", {}, signal),
  ({ peers }) => show(byId("members").querySelector("ul"), peers.map(row)));
