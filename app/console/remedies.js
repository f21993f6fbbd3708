// The remedies of warnings and errors: in the page's own words, and as buttons that apply them.

import { h } from "./dom.js";
import { COLUMN_USES, OPTIONS, READING_OPTIONS } from "./forms/options.js";
import { here, link } from "./route.js";

const asLink = (href, words) => h("a.button.remedy", { href }, words);
const isUse = (option) => Object.hasOwn(COLUMN_USES, option);
const isReading = (option) => Object.hasOwn(READING_OPTIONS, option);
const choiceFor = (choices, value) =>
  choices?.find(([each]) => each === String(value)) ?? choices?.find(([, text]) => text.toLowerCase().startsWith(value));

// For each route of a model that a remedy may call: the page that does the same, and the words for it.
const PAGES = {
  "POST retrain": ["retrain", "retrain"],
  "PUT live": ["versions", "promote a version"],
  "PUT log": ["feedback", "turn the log on"],
};

/** The page that stands for a remedy's route, if there is one. */
function pageFor({ route }) {
  const [, method, model, path, search] = route?.match(/^(\w+) \/(models\/[^/]+)\/(\w+)(\?.*)?$/) ?? [];
  const [tab, words] = PAGES[`${method} ${path}`] ?? [];
  return tab && { path: `${model}/${tab}`, query: Object.fromEntries(new URLSearchParams(search)), words };
}

/** A remedy where there is no form to edit: a link if a page stands for it, or else only words. */
function withoutForm(remedy, words, query = {}) {
  const page = pageFor(remedy);
  return page ? asLink(link(page.path, { ...page.query, ...query }), words) : words;
}

/** What to do, as words. Null if the console has no control or page for it. */
function instruction({ option, value, route, without }) {
  if (route) return pageFor({ route })?.words ?? null;
  if (isUse(option)) return `use ${value === null ? "the column" : [value].flat().join(", ")} as “${COLUMN_USES[option]}”`;
  if (option === "clear") return `clear ${value.map((name) => `“${OPTIONS[name]?.label ?? name}”`).join(", ")}`;
  if (!Object.hasOwn(OPTIONS, option)) return null;
  const { label, choices, isList } = OPTIONS[option];
  if (option === "target_is_codes") return `tick “${label}”`;
  if (without) return `take ${without} off “${label}”`;
  if (value === null) return `set “${label}”`;
  return isList ? `add ${value.join(", ")} to “${label}”` : `set “${label}” to “${choiceFor(choices, value)?.[1] ?? value}”`;
}

/** The controls of `form` that a remedy is about, each with its new value, which is null if only the user can know it. */
function editsOf({ option, value, without }, form) {
  const controls = [...form.querySelectorAll("[name]")];
  const edit = (name, wanted) => [controls.find((control) => control.name === name), wanted];
  if (without) return [edit(option, { without })];
  if (isUse(option) && value === null) return [[controls.find(({ name, hidden }) => name.startsWith("column:") && !hidden), null]];
  if (isUse(option)) return [value].flat().map((column) => edit(`column:${column}`, option));
  return option === "clear" ? value.map((name) => edit(name, "")) : [edit(option, value)];
}

const isInSight = (remedy, form) => editsOf(remedy, form).every(([control]) => control && !control.closest("[hidden]"));

const editedList = (names, edit) => (edit.without ? names.filter((name) => name !== edit.without) : [...names, ...edit]);

function setValue(control, value) {
  const { choices, isList } = OPTIONS[control.name] ?? {};
  if (control.type === "checkbox") control.checked = value;
  else if (isList && value) control.value = JSON.stringify(editedList(JSON.parse(control.value || "[]"), value));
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
export const editing = (form, otherwise = withoutForm) => (remedy, words) => {
  function onclick() {
    const control = apply(remedy, form);
    control.focus();
    if (isReading(remedy.option) && remedy.value !== null && control.form.matches(".reads")) control.form.requestSubmit();
  }
  return form && isInSight(remedy, form) ? h("button.remedy", { type: "button", onclick }, words) : otherwise(remedy, words);
};

/** Offers remedies as links to the form that trains `version` again, where `withRemedy` applies them. */
export const retraining = ({ name, version, origin }) => (remedy, words) => {
  const table = { dataset: origin?.dataset, revision: origin?.revision };
  if (remedy.route) return withoutForm(remedy, words, pageFor(remedy).query.append && table);
  const query = { remedy: inAddress(remedy) };
  // Only the Train page can choose another name.
  return asLink(remedy.option === "name" ? link("train", { ...table, ...query }) : link(`models/${name}/retrain`, { version, ...query }), words);
};

/** Offers remedies as links back to the form at `address`, which keeps what was typed into it. */
export const amending = (address) => (remedy, words) => {
  if (remedy.route || !address) return withoutForm(remedy, words);
  const { parts, query } = here(address);
  return asLink(link(parts.join("/"), { ...query, amend: inAddress(remedy) }), words);
};

const inAddress = ({ option, value, without }) => JSON.stringify({ option, value, without });

/**
 * Applies the remedy that the address names, if any, and gives a notice of what is left to do.
 * A form has a draft of its own for each `remedy`, while `amend` changes the draft that it has.
 */
export function withRemedy(form, verb) {
  const { query } = here();
  const remedy = JSON.parse(query.amend ?? query.remedy ?? "null");
  const words = remedy && instruction(remedy);
  if (!words) return null;
  const notice = (...content) => h("p.notice.accent", content);
  if (editsOf(remedy, form).some(([control]) => !control)) return notice(`This form cannot ${words}.`);
  apply(remedy, form);
  // How to read a file can be changed only for one that is dropped.
  const isFilledIn = remedy.value !== null || remedy.without;
  const steps = [isReading(remedy.option) && "drop the file again", !isFilledIn && editing(form)(remedy, words), `press ${verb}`];
  return notice(
    isFilledIn && ["Filled in: ", editing(form)(remedy, words), ". "],
    steps.filter(Boolean).map((step, index) => [index ? ", then " : "Now ", step]), ".");
}

/** The API has no value that takes a column off a list, but the warning's context says which it is. */
function withColumn(remedy, { column } = {}) {
  if (!column || remedy.value !== null || !OPTIONS[remedy.option]?.isList) return remedy;
  return { ...remedy, without: column, purpose: remedy.purpose.replace(`without ${column}, `, "") };
}

/** The text of a warning or an error. `offer(remedy, words)` gives what stands for each remedy. */
export function worded({ cause, context, remedies = [] }, offer = withoutForm) {
  const advice = remedies.map((remedy) => withColumn(remedy, context)).filter(instruction)
    .map((remedy) => [offer(remedy, instruction(remedy)), remedy.purpose && ` ${remedy.purpose}`]);
  return [cause, advice.map((each, index) => [index ? ", or " : "; ", each])];
}
