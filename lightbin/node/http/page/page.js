// Names come from strangers. They enter the page only as text nodes, never as markup.

const SCORES_A_PAGE = 25;
const QUESTIONS_SHOWN = 8;
const REFRESH_MS = 2000;

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const percent = (share) => `${Math.round(100 * share)}%`;
let offset = 0;
let scoresAsOf = null;
let latestScoresCall = 0;

function takeToken() {
  if (!location.hash) return;
  sessionStorage.token = location.hash.slice(1);
  history.replaceState(null, "", "/");
}

async function call(path, { query = {}, body } = {}) {
  const response = await fetch(`v1/${path}?${new URLSearchParams(query)}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${sessionStorage.token ?? ""}` },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("The node does not answer. Start it, then run `lightbin page` for a new link.");
  });
  if (response.status === 401) throw new Error("Open the link that `lightbin page` prints.");
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

async function attempt(work) {
  try {
    await work();
    byId("trouble").hidden = true;
  } catch (error) {
    Object.assign(byId("trouble"), { hidden: false, textContent: error.message });
  }
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const spelt = (text) => text.replace(/\p{C}/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
const name = (text) => element("span", { className: "name" }, spelt(text));
const button = (label, work, className = "") =>
  element("button", { className, onclick: (click) => attempt(() => work(click)) }, label);
const verdict = ({ value, rating }) =>
  element("span", { className: `badge ${value ? "good" : "bad"}` },
    rating === null ? (value ? "yes" : "no") : rating.toFixed(1));

// A row whose item is unchanged stays in place, with its focus and whatever was typed in it.
function fill(id, items, cellsOf) {
  const body = byId(id);
  const wanted = new Map(items.map((item) => [JSON.stringify(item), item]));
  for (const row of [...body.rows]) if (!wanted.has(row.key)) row.remove();
  const kept = new Map([...body.rows].map((row) => [row.key, row]));
  [...wanted].forEach(([key, item], place) => {
    const row = kept.get(key) ??
      element("tr", { key }, ...cellsOf(item).map((cell) => element("td", {}, ...[cell].flat())));
    if (body.rows[place] !== row) body.insertBefore(row, body.rows[place] ?? null);
  });
}

function showHealth(health) {
  const isWell = health.problems.length === 0;
  document.title = health.questions ? `(${health.questions}) lightbin` : "lightbin";
  byId("identity").replaceChildren(name(health.name), `, ${health.role}`);
  byId("health").textContent = isWell ? "healthy" : "needs attention";
  byId("health").className = `badge ${isWell ? "good" : "bad"}`;
  const run = health.phase === "idle" ? "idle" : `round ${health.round} (${health.phase})`;
  const facts = [
    ...health.problems.map((problem) => ["Problem", problem]),
    ["Epoch", `${health.epoch}, ${run}`],
    ["Waiting for", health.waiting_for.join(", ")],
    ["Sealers", `${health.sealers}, of which ${health.tolerance || "none"} may be offline or dishonest`],
    ["Members", `${count(health.members)}, with links to ${health.linked.length}`],
    ["Queued changes", health.unsealed ? count(health.unsealed) : ""],
    ["Address", health.address ?? "none: this peer only dials out"],
    ["Group", health.group.slice(0, 16)],
  ];
  fill("facts", facts.filter(([, text]) => text), ([label, text]) => [label, name(text)]);
}

function answerControls(object, scale) {
  const give = async (opinion) => {
    await call("answers", { body: { object, opinion } });
    await refresh();
  };
  // The second half of a double click would land on the next question.
  const choice = (label, opinion, className) =>
    button(label, (click) => click.detail > 1 || give(opinion), className);
  const pass = choice("Pass", null);
  if (!scale) return [choice("Yes", true, "good"), choice("No", false, "bad"), pass];
  const [min, max] = scale;
  const input = element("input", {
    type: "number", step: "any", required: true, min, max,
    placeholder: `${min} to ${max}`, ariaLabel: "Rating",
  });
  const rate = button("Rate", () => input.reportValidity() && give(input.valueAsNumber));
  input.onkeydown = (event) => { if (event.key === "Enter") rate.click(); };
  return [input, rate, pass];
}

function showQuestions({ asking, total, objects, scale }) {
  byId("asking").hidden = !asking;
  byId("no-questions").hidden = total > 0;
  byId("question-count").textContent = total ? `${count(total)} waiting` : "";
  fill("questions", objects, (object) => [name(object), answerControls(object, scale)]);
}

function leaningControl({ name: peer, leaning }) {
  const options = ["", "pinned", "muted"].map((value) =>
    element("option", { value, selected: value === (leaning ?? "") }, value || "none"));
  const onchange = ({ target }) => attempt(async () => {
    await call("peers/lean", { body: { peer, leaning: target.value || null } });
    await showScores();
  });
  return element("select", { onchange, ariaLabel: "Your leaning" }, ...options);
}

function showPeers({ peers }, me) {
  fill("peers", peers, (peer) => [
    [element("span", {
      className: peer.linked || peer.name === me ? "good" : "quiet",
      title: peer.linked ? "linked" : "no direct link",
    }, peer.linked || peer.name === me ? "● " : "○ "), name(peer.name)],
    peer.role === peer.next_role ? peer.role : `${peer.role ?? "joining"} → ${peer.next_role ?? "leaving"}`,
    peer.reputation.toFixed(2),
    peer.name === me ? "you" : leaningControl(peer),
  ]);
}

const basis = (score) => (score.own ? "your opinion" : score.scored ? "predicted" : "provisional");

async function showScores() {
  const thisCall = ++latestScoresCall;
  const query = { offset, limit: SCORES_A_PAGE, order: byId("order").value, search: byId("search").value };
  const page = await call("scores", { query });
  if (thisCall !== latestScoresCall) return;
  fill("scores", page.scores, (score) => [
    button(spelt(score.object), () => explain(score.object), "name"),
    verdict(score),
    [element("meter", { value: score.probability }), percent(score.probability)],
    basis(score),
  ]);
  const end = offset + page.scores.length;
  byId("range").textContent =
    page.scores.length ? `${count(offset + 1)}–${count(end)} of ${count(page.total)}` : "No objects";
  byId("previous").disabled = offset === 0;
  byId("next").disabled = end >= page.total;
  byId("outlook").textContent = page.unscored
    ? `Until a run ends, ${count(page.unscored)} of these are provisional. Choose a name to see its reasons.`
    : `Expect about ${percent(page.expected_error)} of the predictions to be wrong. Choose a name to see its reasons.`;
}

async function explain(object) {
  const { score, reasons } = await call("explanation", { query: { object } });
  byId("explained").textContent = spelt(object);
  byId("summary").replaceChildren(verdict(score),
    ` ${percent(score.probability)} chance of liking, ${basis(score)}.`,
    reasons.length ? "" : " No other member has reported on it.");
  fill("reasons", reasons, (reason) => [name(reason.peer), verdict(reason), reason.weight.toFixed(2)]);
  byId("explanation").showModal();
}

async function refresh() {
  const [health, questions, peers] = await Promise.all([
    call("status"), call("questions", { query: { limit: QUESTIONS_SHOWN } }), call("peers"),
  ]);
  showHealth(health);
  showQuestions(questions);
  showPeers(peers, health.name);
  document.querySelector("main").hidden = false;
  // Scores are the costly part, so they are fetched only when something has moved.
  const state = JSON.stringify([health.epoch, health.height, health.questions, health.opinions_set, peers]);
  if (state !== scoresAsOf) {
    await showScores();
    scoresAsOf = state;
  }
}

function turnTo(place) {
  offset = Math.max(0, place);
  attempt(showScores);
}

async function keepFresh() {
  await attempt(refresh);
  setTimeout(keepFresh, REFRESH_MS);
}

let typing;
byId("search").oninput = () => { clearTimeout(typing); typing = setTimeout(turnTo, 200, 0); };
byId("order").onchange = () => turnTo(0);
byId("previous").onclick = () => turnTo(offset - SCORES_A_PAGE);
byId("next").onclick = () => turnTo(offset + SCORES_A_PAGE);
byId("close").onclick = () => byId("explanation").close();
onhashchange = takeToken;
takeToken();
keepFresh();
