// Starts the page, and moves between its views.

import { takeToken } from "./lib/api.js";
import { byId } from "./lib/dom.js";
import { listen } from "./lib/events.js";
import { note, place } from "./lib/route.js";
import { status, statusIsKnown, watchStatus } from "./parts/health.js";
import * as add from "./views/add.js";
import * as group from "./views/group.js";
import * as questions from "./views/questions.js";
import * as result from "./views/result.js";
import * as scores from "./views/scores.js";

const VIEWS = { questions, scores, result, group, add };
const nav = document.querySelector("nav");
const tabs = new Map([...nav.children].map((tab) => [new URLSearchParams(tab.search).get("view"), tab]));

function showView() {
  const { view: wanted } = place();
  if (!Object.hasOwn(VIEWS, wanted)) return;
  byId("object").close();
  for (const view in VIEWS) {
    byId(view).hidden = view !== wanted;
    tabs.get(view).ariaCurrent = view === wanted ? "page" : null;
  }
  VIEWS[wanted].enter();
  byId(wanted).focus({ preventScroll: true });
}

nav.onclick = (click) => {
  const tab = click.target.closest("a");
  if (!tab || click.ctrlKey || click.metaKey || click.shiftKey) return;
  click.preventDefault();
  // So that coming back finds the search and the page as they were.
  tabs.get(place().view)?.setAttribute("href", location.search);
  history.pushState(null, "", tab.href);
  showView();
  scrollTo(0, 0);
};

function connect() {
  takeToken();
  listen();
}

addEventListener("hashchange", connect);
document.addEventListener("visibilitychange", listen);
connect();
watchStatus();

await statusIsKnown;
if (!Object.hasOwn(VIEWS, place().view)) note({ view: status.asking ? "questions" : "result" });
nav.hidden = false;
addEventListener("popstate", showView);
showView();
