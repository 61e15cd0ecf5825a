// The buttons and keys by which an opinion is given.

import { h } from "../lib/dom.js";

const MOST_BUTTONS = 11;

function choicesOn(scale) {
  if (!scale) return [[true, "Yes", "y"], [false, "No", "n"]];
  const [low, high] = scale;
  if (!scale.every(Number.isInteger) || high - low >= MOST_BUTTONS) return [];
  const hasKeys = low >= 0 && high <= 9;
  return Array.from({ length: high - low + 1 }, (_, step) => low + step)
    .map((value) => [value, String(value), hasKeys ? String(value) : undefined]);
}

/** Its elements never change, so the focus stays where it is from one answer to the next. */
export function picker(scale, choose, { canPass }) {
  const choices = [...choicesOn(scale), ...(canPass ? [[null, "Pass", "p"]] : [])];
  const buttons = choices.map(([value, label, key]) =>
    h(`button.${{ true: "good", false: "bad", null: "pass" }[value] ?? ""}`, {
      type: "button",
      "aria-keyshortcuts": key,
      // The second half of a double click would land on the next question.
      onclick: (click) => click.detail > 1 || choose(value),
    }, label, key && key !== label && h("kbd", {}, key.toUpperCase())));

  const field = scale && h("input", { type: "number", step: "any", required: "", min: scale[0], max: scale[1] });
  function onsubmit(event) {
    event.preventDefault();
    choose(field.valueAsNumber);
    field.value = "";
    // Keys work only outside the field.
    field.closest("dialog, .view").focus({ preventScroll: true });
  }
  const form = scale && h("form.row.exact", { onsubmit },
    h("label", {}, `Any rating from ${scale[0]} to ${scale[1]}`, field), h("button", {}, "Rate"));

  return {
    element: h("div", {}, h("div.choices", { role: "group", "aria-label": "Your opinion" }, buttons), form),

    mark(isChosen) {
      choices.forEach(([value], index) => (buttons[index].ariaPressed = isChosen(value)));
    },

    /** Returns whether the key was one of its own. */
    press(key) {
      const choice = choices.find((each) => each[2] === key);
      if (choice) choose(choice[0]);
      else if (field && /^[-\d.]$/.test(key)) field.focus();
      return Boolean(choice);
    },
  };
}
