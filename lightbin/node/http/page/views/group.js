// The members, motions and invites.

import { members } from "../parts/members.js";
import { motions } from "../parts/motions.js";

export function enter() {
  members.anew();
  motions.anew();
}
