// The stream of the node's events. `EventSource` can neither send a token nor see heartbeats.

import { authorization } from "./api.js";

const SILENT_AFTER_MS = 6000;
const GIVE_UP_AFTER_MS = 30_000;
const RETRY_MS = 1000;

const bus = new EventTarget();
let lastId = "";
let attempt;

/** Its `state` is "connecting", "live", "silent", "down" or "refused". */
export const connection = { state: "connecting" };

/** Besides the node's events, there is "connection". */
export function on(names, listener) {
  for (const name of names) bus.addEventListener(name, listener);
}

export const tell = (name) => bus.dispatchEvent(new Event(name));

function become(state) {
  if (state === connection.state) return;
  connection.state = state;
  tell("connection");
}

async function read(controller) {
  let timers = [];
  const expectMore = () => {
    timers.forEach(clearTimeout);
    timers = [
      setTimeout(become, SILENT_AFTER_MS, "silent"),
      setTimeout(() => controller.abort(), GIVE_UP_AFTER_MS),
    ];
  };
  try {
    expectMore();
    const headers = { ...authorization(), "Last-Event-ID": lastId };
    const response = await fetch("v1/events", { headers, signal: controller.signal });
    if (!response.ok) return become(response.status === 401 ? "refused" : "down");
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let unread = "", piece; !(piece = await reader.read()).done;) {
      expectMore();
      become("live");
      const blocks = (unread + piece.value).split("\n\n");
      unread = blocks.pop();
      for (const [, id, name] of blocks.map((block) => block.match(/^id: (.*)\nevent: (.*)/) ?? [])) {
        if (!id) continue;
        lastId = id;
        tell(name);
      }
    }
    become("down");
  } catch {
    if (!controller.signal.aborted) become("down");
  } finally {
    timers.forEach(clearTimeout);
  }
}

/** A browser opens only six connections to a host, so a tab that is out of sight gives up its own. */
export async function listen() {
  attempt?.abort();
  const own = (attempt = new AbortController());
  if (document.hidden) return;
  await read(own);
  setTimeout(() => own === attempt && listen(), RETRY_MS);
}
