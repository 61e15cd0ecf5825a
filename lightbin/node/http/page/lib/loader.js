// Keeping a part of the page up to date, and never passing off what is old as the answer.

import { button, h } from "./dom.js";
import { connection, on } from "./events.js";
import { sentence } from "./text.js";

const SLOW_MS = 600;
const LEAST_REST_MS = 250;

/**
 * `read(signal)` fetches and `present(reply)` shows, while `region` is in sight. The region's
 * `.content` gives way to a message while it is not the answer to what the user has asked.
 */
export function loader(region, events, read, present) {
  const message = h("p.message", { role: "status" });
  region.append(message);
  let running, queued, resting, slow, controller;
  let isAnswered = false;

  function say(...words) {
    clearTimeout(slow);
    message.replaceChildren(...words);
    region.classList.toggle("unavailable", !isAnswered);
  }

  async function load() {
    const { signal } = (controller = new AbortController());
    try {
      const reply = await read(signal);
      if (signal.aborted) return;
      isAnswered = true;
      say();
      present(reply);
    } catch (error) {
      if (signal.aborted) return;
      // A refusal, as of an object that is retired, voids what is shown. Silence only ages it.
      isAnswered &&= !error.status;
      say(...sentence(error.message), " ", button("", "retry", "Try again", anew));
    }
  }

  /** Resolves once it shows a reading that began after this call. */
  function refresh() {
    if (!running) return (running = load().finally(() => (running = null)));
    return (queued ??= running.then(() => {
      queued = null;
      return refresh();
    }));
  }

  /** For when what is shown no longer answers what the user has asked. */
  function anew() {
    controller?.abort();
    isAnswered = false;
    clearTimeout(slow);
    slow = setTimeout(say, SLOW_MS, "Waiting for the node…");
    return refresh();
  }

  // A busy group changes all the time. Resting as long as a reading took leaves the node time to work.
  let isDue = false;
  async function keepUp() {
    isDue = true;
    if (resting) return;
    resting = true;
    while (isDue && region.checkVisibility()) {
      isDue = false;
      const began = performance.now();
      await refresh();
      await new Promise((wake) => setTimeout(wake, Math.max(LEAST_REST_MS, performance.now() - began)));
    }
    resting = false;
  }

  on(["reset", ...events], keepUp);
  on(["connection"], () => connection.state === "live" && keepUp());
  return { refresh, anew };
}
