// Making and updating elements. Strings only ever become text nodes, never markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) made.style.setProperty(name, value);
    else if (value !== undefined) made.setAttribute(name, value);
  }
  made.append(...present(children));
  return made;
}

/** `spec` is a tag and its classes, as in "span.chip.good". */
export function h(spec, attributes, ...children) {
  const [tag, ...classes] = spec.split(".");
  const made = build(document.createElement(tag), attributes, children);
  made.classList.add(...classes.filter(Boolean));
  return made;
}

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** `key` says what it acts on, so that the focus can follow it when it is made anew. */
export const button = (spec, key, label, onclick, attributes = {}) =>
  h(`button.${spec}`, { type: "button", "data-key": key, onclick, ...attributes }, label);

/** Gives the parent these elements. Those that look the same stay, and the focus is not lost. */
export function show(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const old = Map.groupBy(parent.children, (child) => child.outerHTML);
  const wanted = present(children).map((child) => old.get(child.outerHTML)?.shift() ?? child);
  for (const unwanted of [...old.values()].flat()) unwanted.remove();
  wanted.forEach((child, place) => {
    if (parent.children[place] !== child) parent.insertBefore(child, parent.children[place] ?? null);
  });
  if (!focused || focused === document.activeElement) return;
  const twin = [...parent.querySelectorAll("[data-key]")]
    .find((each) => each.dataset.key === focused.dataset.key);
  (twin ?? parent.closest("dialog, .view")).focus({ preventScroll: true });
}

/** Calls `handle` with each plain key that is pressed outside a field. It returns whether it took it. */
export function onKey(scope, handle) {
  addEventListener("keydown", (event) => {
    const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat);
    const place = event.target.closest("dialog, .view") ?? document.querySelector(".view:not([hidden])");
    if (!isPlain || place !== scope || event.target.matches("input, textarea, select")) return;
    if (handle(event.key.toLowerCase())) event.preventDefault();
  });
}
