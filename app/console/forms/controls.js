// Labelled controls, and reading them back.

import { h } from "../dom.js";
import { numberIn, numberInput } from "./numbers.js";
import { OPTIONS } from "./options.js";

let fields = 0;

export function field(label, control, hint) {
  control.id ||= `field-${++fields}`;
  const note = hint && h("small.muted", { id: `${control.id}-hint` }, hint);
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div.field", h("label", { for: control.id }, label), control, note);
}

/** `choices` are pairs of a value and its text. */
export const select = (choices, chosen, attributes = {}) =>
  h("select", attributes,
    choices.map(([value, text]) =>
      h("option", { value, selected: String(value) === String(chosen) }, text)));

export const checkbox = (name, checked = false) => h("input", { type: "checkbox", name, checked });
export const ticked = (label, box) => h("label.check", box, label);

export const nameInput = (value) =>
  h("input", {
    name: "name",
    required: true,
    value,
    pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}",
    title: "Up to 64 letters, digits, dots, dashes and underscores",
  });

/** The field for one of the API's options. `changes` replace parts of its entry in `OPTIONS`. */
export function optionField(name, given, changes = {}) {
  const { label, hint, choices, columns, isList, isNumber, isShare, placeholder } = { ...OPTIONS[name], ...changes };
  if (isList) return columnList(name, label, hint, columns, given ?? []);
  const value = asText(given ?? choices?.[0][0] ?? "");
  if (!choices) return field(label, (isNumber ? numberInput : textInput)({ name, value, placeholder, "data-whole": isShare && 1 }), hint);
  // The API takes values that no choice stands for, such as weights by class.
  const unlisted = choices.some(([each]) => each === value) ? [] : [[value, value]];
  return field(label, select([...choices, ...unlisted], value, { name }), hint);
}

/** A checkbox for each column. Together they are one control, whose value is the ticked names as JSON. */
function columnList(name, label, hint, columns, chosen) {
  const boxes = [...new Set([...columns, ...chosen])].map((value) => h("input", { type: "checkbox", value, checked: chosen.includes(value) }));
  const list = h("fieldset.field", { name, "aria-label": label, tabindex: -1 },
    h("legend", label),
    h("div.ticks", boxes.length ? boxes.map((box) => ticked(box.value, box)) : h("small.muted", "No column fits.")),
    h("small.muted", hint));
  return Object.defineProperty(list, "value", {
    get() {
      const names = boxes.filter((box) => box.checked).map((box) => box.value);
      return names.length ? JSON.stringify(names) : "";
    },
    set(text) {
      const names = JSON.parse(text || "[]");
      for (const box of boxes) box.checked = names.includes(box.value);
    },
  });
}

const textInput = (attributes) => h("input", { autocapitalize: "off", spellcheck: "false", ...attributes });

function asText(value) {
  if (value === "\t") return "tab";
  return typeof value === "object" && !Array.isArray(value) ? JSON.stringify(value) : String(value);
}

/** The text of each option within `part`. Throws if one should be a number and is not. */
export function optionsIn(part) {
  const textOf = (control) => (OPTIONS[control.name].isNumber ? String(numberIn(control) ?? "") : control.value);
  return Object.fromEntries([...part.querySelectorAll("[name]")].map((control) => [control.name, textOf(control)]));
}

/** Puts back what `optionsIn` gave. */
export function setOptions(part, values) {
  for (const control of part.querySelectorAll("[name]")) control.value = values[control.name];
}

/** The entries of `now` that differ from those of `before`. */
export const changed = (before, now) =>
  Object.fromEntries(Object.entries(now).filter(([name, value]) => value !== before[name]));
