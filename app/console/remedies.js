// The remedies of warnings and errors: in the page's own words, and as buttons that apply them.

import { h } from "./dom.js";
import { COLUMN_USES, OPTIONS, READING_OPTIONS } from "./forms/options.js";
import { here, link } from "./route.js";

const asWords = (_, words) => words;
const isUse = (option) => Object.hasOwn(COLUMN_USES, option);
const isReading = (option) => Object.hasOwn(READING_OPTIONS, option);
const choiceFor = (choices, value) =>
  choices?.find(([each]) => each === String(value)) ?? choices?.find(([, text]) => text.toLowerCase().startsWith(value));

/** What to do, as words. Null if the console has no control for it, as for a route to call. */
function instruction({ option, value }) {
  if (isUse(option)) return `use ${value === null ? "the column" : [value].flat().join(", ")} as “${COLUMN_USES[option]}”`;
  if (option === "clear") return `clear ${value.map((name) => `“${OPTIONS[name]?.label ?? name}”`).join(", ")}`;
  if (!Object.hasOwn(OPTIONS, option)) return null;
  const { label, choices, isList } = OPTIONS[option];
  if (option === "target_is_codes") return `tick “${label}”`;
  if (value === null) return `set “${label}”`;
  return isList ? `add ${value.join(", ")} to “${label}”` : `set “${label}” to “${choiceFor(choices, value)?.[1] ?? value}”`;
}

/** The controls of `form` that a remedy is about, each with its new value, which is null if only the user can know it. */
function editsOf({ option, value }, form) {
  const controls = [...form.querySelectorAll("[name]")];
  const edit = (name, wanted) => [controls.find((control) => control.name === name), wanted];
  if (isUse(option) && value === null) return [[controls.find(({ name, hidden }) => name.startsWith("column:") && !hidden), null]];
  if (isUse(option)) return [value].flat().map((column) => edit(`column:${column}`, option));
  return option === "clear" ? value.map((name) => edit(name, "")) : [edit(option, value)];
}

const isInSight = (remedy, form) => editsOf(remedy, form).every(([control]) => control && !control.closest("[hidden]"));

function setValue(control, value) {
  const { choices, isList } = OPTIONS[control.name] ?? {};
  if (control.type === "checkbox") control.checked = value;
  else if (isList && value) control.value = JSON.stringify([...JSON.parse(control.value || "[]"), ...value]);
  else control.value = choiceFor(choices, value)?.[0] ?? (typeof value === "object" ? JSON.stringify(value) : value);
}

/** Makes the edits, and gives the first control that they touch. */
function apply(remedy, form) {
  const edits = editsOf(remedy, form);
  for (const [control, value] of edits) {
    control.closest("details")?.setAttribute("open", "");
    if (value === null) continue;
    setValue(control, value);
    control.dispatchEvent(new Event("input", { bubbles: true }));
  }
  return edits[0][0];
}

/** The target has no use to choose: a checkbox says that its numbers are classes. */
export function asOnForm(remedy, form) {
  const isTarget = remedy.option === "categorical" && remedy.value?.[0] === form?.querySelector("[name=target]")?.value;
  return isTarget ? { ...remedy, option: "target_is_codes", value: true } : remedy;
}

/**
 * Offers remedies as buttons that edit `form`. A file is read again at once, but nothing is trained.
 * Those that it has no control for are left to `otherwise`.
 */
export const editing = (form, otherwise = asWords) => (remedy, words) => {
  function onclick() {
    const control = apply(remedy, form);
    control.focus();
    if (isReading(remedy.option) && remedy.value !== null && control.form.matches(".reads")) control.form.requestSubmit();
  }
  return form && isInSight(remedy, form) ? h("button.remedy", { type: "button", onclick }, words) : otherwise(remedy, words);
};

/** Offers remedies as links to the form that trains `version` again, where `withRemedy` applies them. */
export const retraining = ({ name, version, origin }) => ({ option, value }, words) => {
  const remedy = JSON.stringify({ option, value });
  // Only the Train page can choose another name.
  const href = option === "name"
    ? link("train", { dataset: origin.dataset, revision: origin.revision, remedy })
    : link(`models/${name}/retrain`, { version, remedy });
  return h("a.button.remedy", { href, title: "Opens the form to retrain with this" }, words);
};

/** Applies the remedy that the address names, if any, and gives a notice of what is left to do. */
export function withRemedy(form, verb) {
  const remedy = JSON.parse(here().query.remedy ?? "null");
  const words = remedy && instruction(remedy);
  if (!words) return null;
  const notice = (...content) => h("p.notice.accent", content);
  if (editsOf(remedy, form).some(([control]) => !control)) return notice(`This form cannot ${words}.`);
  apply(remedy, form);
  // How to read a file can be changed only for one that is dropped.
  const steps = [isReading(remedy.option) && "drop the file again", remedy.value === null && editing(form)(remedy, words), `press ${verb}`];
  return notice(
    remedy.value !== null && ["Filled in: ", editing(form)(remedy, words), ". "],
    steps.filter(Boolean).map((step, index) => [index ? ", then " : "Now ", step]), ".");
}

/** The text of a warning or an error. `offer(remedy, words)` gives what stands for each remedy. */
export function worded({ cause, remedies = [] }, offer = asWords) {
  const advice = remedies.filter(instruction).map((remedy) => [offer(remedy, instruction(remedy)), remedy.purpose && ` ${remedy.purpose}`]);
  return [cause, advice.map((each, index) => [index ? ", or " : "; ", each])];
}
