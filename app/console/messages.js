// Errors and warnings, and the controls that they are about.

import { h } from "./dom.js";
import { reword } from "./wording.js";

/** An error of the page's own, in the shape of the API's. */
export const invalid = (control, message) => Object.assign(new Error(message), { details: [{ loc: [control.name], message }] });

/** Also marks the controls of `form` that the error's details are about. */
export function problem({ status, message, details = [] }, form) {
  const controls = [...new Set(details.map((detail) => form && controlFor(detail, form)).filter(Boolean))];
  for (const control of controls) {
    control.ariaInvalid = "true";
    control.closest("details")?.setAttribute("open", "");
  }
  const more = details.filter((detail) => !message.includes(detail.message));
  const notice = h("div.notice.bad", { role: "alert" },
    reword(message, details[0]?.loc[0]),
    more.length > 0 && h("ul", more.map((detail) => h("li", reword(detail.message, detail.loc[0])))),
    controls.length > 0 && h("div.row", controls.map((control) =>
      h("button.small", { type: "button", onclick: () => control.focus() }, `Go to “${labelOf(control)}”`))));
  if (status === 0) {
    addEventListener("reconnect", () => notice.replaceWith(h("p.notice.plain", "The service is back. Try again.")), { once: true });
  }
  return notice;
}

export const labelOf = (control) => control.labels[0]?.textContent ?? control.ariaLabel;

/** A control has the name of its option, or `column:` and the name of its column. */
function controlFor({ loc, message }, form) {
  const controls = [...form.querySelectorAll("[name]")].filter((control) => !control.closest("[hidden]"));
  const named = (name) => controls.find((control) => control.name === name);
  const isListedColumn = ({ name, value }) =>
    name.startsWith("column:") && value === loc[0] && message.includes(name.slice("column:".length));
  return named(loc.join(".")) ?? named(`column:${loc[1]}`) ?? named(loc[0]) ?? controls.find(isListedColumn);
}

const READING_CODES = [
  "decimal_guessed", "encoding", "no_header", "number_format", "quote", "renamed_columns", "row_names",
  "separator", "sheet", "skipped_columns", "skipped_keys", "skipped_rows", "zero_based",
];

const WARNING_TITLES = {
  possible_leak: "A column may give the answer away",
  small_classes: "Some classes have very few rows",
  repeated_rows: "Some rows are repeated",
  no_better_than_baseline: "No better than guessing",
  search_cut_short: "The search ran out of time",
  not_converged: "Training stopped early",
  similar_labels: "Some labels look alike",
  similar_categories: "Some categories look alike",
  unlabelled_rows: "Some rows have no label",
  bad_rows: "Some rows could not be scored",
  mixed_column: "A column mixes numbers and words",
  words_as_gaps: "Some words were counted as gaps",
  possible_code: "Some numbers may be codes",
  ambiguous_dates: "The day or the month may come first",
  needs_group: "The rows may belong in groups",
  needs_time: "The rows may depend on time",
  target_guessed: "The target was guessed",
  similar_model: "A similar model exists",
  not_inherited: "A setting was not carried over",
  role_kept: "A column keeps its earlier use",
  fewer_rows: "Far fewer rows than before",
  row_order: "The order of the rows may give the answer away",
  rows_without_time: "Some rows have no time",
  threshold_not_reached: "No threshold is precise enough",
  unused_parameter: "A parameter has no effect",
  not_compared: "Not compared with the live version",
  not_better: "Not clearly better than the live version",
  worse_than_live: "Worse than the live version",
  below_min_score: "The score missed its minimum",
  schema_changed: "The columns or classes changed",
  callers_affected: "The columns or classes changed",
  training_rows: "It was trained on some of these rows",
  out_of_range: "An unusual value",
  missing_filled: "Gaps were filled",
  unseen_category: "A new category",
};

const titleOf = ({ code }) => WARNING_TITLES[code] ?? (READING_CODES.includes(code) ? "How the file was read" : "Note");

/** One box for each kind, since a table can have the same warning for every column. */
export const warnings = (notices) =>
  [...new Set(notices.map(titleOf))].map((title) => {
    const texts = notices.filter((notice) => titleOf(notice) === title).map(({ message }) => reword(message));
    return h("div.notice.warn", h("strong", title), texts.length > 1 ? h("ul", texts.map((text) => h("li", text))) : texts);
  });
