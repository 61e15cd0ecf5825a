// The motions that wait for approval, and invites.

import { get, post } from "../lib/api.js";
import { button, byId, h, show } from "../lib/dom.js";
import { loader } from "../lib/loader.js";
import { act, announce, announceChange } from "../lib/notices.js";
import { name, spelt } from "../lib/text.js";
import { count, counted } from "../lib/wording.js";
import { status } from "./health.js";

const ROLE_MEANINGS = {
  member: "A member answers questions and may add objects.",
  sealer: "A sealer is a member who also approves motions. The group needs most of its sealers online.",
  guest: "A guest’s reports count only where the members leave doubt.",
  observer: "An observer reads everything and publishes nothing. Any number can use the invite.",
};

const form = byId("inviting");

function motionRow({ id, text, backers, needed }) {
  const yes = !backers.includes(status.name);
  const decide = () => act(yes ? "approve the motion" : "withdraw your approval", async () => {
    const { sealed, motion } = await post("group/approve", { motion: id, yes });
    announceChange({ sealed }, !yes ? "Withdrawn." : motion.needed ? "Approved. It needs more sealers." : "The motion has passed.");
    await motions.refresh();
  });
  return h("li", {},
    h("div.label", {},
      h("span.title.motion", {}, spelt(text)),
      h("div.quiet", {}, `Needs ${counted(needed, "more sealer")}`,
        backers.map((backer, index) => [index ? ", " : " · backed by ", name(backer)]))),
    // With a key for each, a second Enter does not take back the first.
    button(yes ? "primary" : "", `${id} ${yes}`, yes ? "Approve" : "Withdraw", decide));
}

function inviteRow({ id, role, uses }) {
  const revoke = () => act(`revoke invite ${id}`, async () =>
    announceChange(await post("group/revoke", { invite: id }), "The invite is revoked."));
  return h("li", {},
    h("div", {}, `Open for ${role === "observer" ? "observers" : counted(uses, role)}`, h("div.quiet", {}, `invite ${id}`)),
    button("plain", id, "Revoke", revoke, { "aria-label": `Revoke invite ${id}` }));
}

export const motions = loader(byId("motions"), ["motions"],
  (signal) => get("group/motions", {}, signal),
  (reply) => {
    show(byId("motions").querySelector("ul"), reply.motions.map(motionRow));
    show(byId("invites"), reply.invites.map(inviteRow));
  });

form.onsubmit = (event) => {
  event.preventDefault();
  act("make an invite", async () => {
    const { role, uses } = form.elements;
    const { invite, sealed, motion } = await post("group/invite", { role: role.value, uses: uses.valueAsNumber });
    const condition = !sealed ? "It works once enough sealers are online and have approved it."
      : motion ? `It works after ${count(motion.needed)} more of the sealers approve it.` : "It works now.";
    byId("invite").value = `lightbin group join ${invite}`;
    byId("invite-state").replaceChildren("They run it after ", h("code", {}, "lightbin init"), `. ${condition}`);
    byId("invitation").hidden = false;
    byId("copy").focus();
  });
};

byId("copy").onclick = () => {
  byId("invite").select();
  act("copy the invite", async () => {
    if (!navigator.clipboard) throw new Error("it is selected, so copy it yourself");
    await navigator.clipboard.writeText(byId("invite").value);
    announce("Copied.");
  });
};

form.onchange = () => (byId("role-meaning").textContent = ROLE_MEANINGS[form.elements.role.value]);
form.onchange();
