// A list of objects with a search, an order and pages.

import { get } from "../lib/api.js";
import { h, onKey, show } from "../lib/dom.js";
import { loader } from "../lib/loader.js";
import { note, place } from "../lib/route.js";
import { count } from "../lib/wording.js";

const PAGE_SIZE = 25;
const LAST_PAGE = 1_000_000 / PAGE_SIZE;
const TYPING_MS = 200;

/** `present(reply)` returns the `rows`, and a `summary` of them. Returns what enters the view. */
export function browser(view, { path, orders, present }) {
  const search = h("input", { type: "search", dir: "auto", placeholder: "Search", "aria-label": "Search" });
  const order = h("select", { "aria-label": "Order" },
    Object.entries(orders).map(([value, label]) => h("option", { value }, label)));
  const [summary, list, range] = [h("p.quiet.summary", {}), h("ul.list.objects", {}), h("span.quiet.range", { role: "status" })];
  const [previous, next] = [["Previous", -1], ["Next", 1]].map(([label, step]) =>
    h("button", { onclick: (click) => click.target.ariaDisabled === "true" || turn(step) }, label));
  const card = view.querySelector(".browser");
  card.append(
    h("div.row.tools", {}, search, order),
    h("div.content", {}, summary, list, h("div.row.pager", {}, range, previous, next)));
  let page = 1;
  let typing;

  async function read(signal) {
    const query = { search: search.value, order: order.value, offset: (page - 1) * PAGE_SIZE, limit: PAGE_SIZE };
    const reply = await get(path, query, signal);
    const last = Math.max(1, Math.ceil(reply.total / PAGE_SIZE));
    if (page <= last || signal.aborted) return reply;
    // Objects have been retired from under this page.
    page = last;
    if (!view.hidden) note({ page: page > 1 && page });
    return read(signal);
  }

  const { anew } = loader(card, ["scores"], read, (reply) => {
    const shown = present(reply);
    const first = (page - 1) * PAGE_SIZE;
    list.dataset.empty = search.value.trim() ? "Nothing matches your search." : "The group has no objects yet. Add some under “Add”.";
    show(list, shown.rows);
    summary.textContent = reply.total ? shown.summary : "";
    range.textContent = reply.total ? `${count(first + 1)}–${count(first + shown.rows.length)} of ${count(reply.total)}` : "";
    // A button that is truly disabled drops the focus.
    previous.ariaDisabled = page === 1;
    next.ariaDisabled = first + PAGE_SIZE >= reply.total;
    previous.hidden = next.hidden = reply.total <= PAGE_SIZE;
  });

  function goTo(wanted) {
    page = wanted;
    if (!view.hidden) note({ search: search.value, order: order.value, page: page > 1 && page });
    return anew();
  }

  async function turn(step) {
    await goTo(Math.max(1, page + step));
    card.scrollIntoView();
  }

  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(goTo, TYPING_MS, 1);
  };
  order.onchange = () => goTo(1);
  onKey(view, (key) => key === "/" && (search.focus(), true));

  return function enter() {
    const wanted = place();
    search.value = wanted.search ?? "";
    order.value = Object.hasOwn(orders, wanted.order) ? wanted.order : Object.keys(orders)[0];
    page = Math.min(Math.max(parseInt(wanted.page) || 1, 1), LAST_PAGE);
    anew();
  };
}
