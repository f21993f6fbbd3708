// Errors and warnings, and the controls that they are about.

import { h } from "./dom.js";
import { OPTIONS } from "./forms/options.js";
import { asOnForm, editing, worded } from "./remedies.js";

/** An error of the page's own, in the shape of the API's. */
export const invalid = (control, message) => Object.assign(new Error(message), { details: [{ loc: [control.name], message }] });

/** Also marks the controls of `form` that the error's details are about. */
export function problem({ status, message, cause, details = [], remedies }, form, offer = editing(form)) {
  const controls = [...new Set(details.map((detail) => form && controlFor(detail, form)).filter(Boolean))];
  for (const control of controls) {
    control.ariaInvalid = "true";
    control.closest("details")?.setAttribute("open", "");
  }
  const more = details.filter((detail) => !message.includes(detail.message));
  const notice = h("div.notice.bad", { role: "alert" },
    worded({ cause: withLabel(cause ?? message, controls), remedies: remedies?.map((remedy) => asOnForm(remedy, form)) }, offer),
    more.length > 0 && h("ul", more.map((detail) => h("li", detail.message))),
    controls.length > 0 && h("div.row", controls.map((control) =>
      h("button.small", { type: "button", onclick: () => control.focus() }, `Go to “${labelOf(control)}”`))));
  if (status === 0) {
    addEventListener("reconnect", () => notice.replaceWith(h("p.notice.plain", "The service is back. Try again.")), { once: true });
  }
  return notice;
}

export const labelOf = (control) => control.labels?.[0]?.textContent ?? control.ariaLabel;

/** The service starts a message with an option's name, which the page shows nowhere. */
function withLabel(message, controls) {
  const control = controls.find(({ name }) => Object.hasOwn(OPTIONS, name) && message.split(/[ :]/)[0] === name);
  return control ? `“${labelOf(control)}”${message.slice(control.name.length)}` : message;
}

/** A control has the name of its option, or `column:` and the name of its column. */
function controlFor({ loc, message }, form) {
  const controls = [...form.querySelectorAll("[name]")].filter((control) => !control.closest("[hidden]"));
  const named = (name) => controls.find((control) => control.name === name);
  const isListedColumn = ({ name, value }) =>
    name.startsWith("column:") && value === loc[0] && message.includes(name.slice("column:".length));
  return named(loc.join(".")) ?? named(`column:${loc[1]}`) ?? named(loc[0]) ?? controls.find(isListedColumn);
}

const WARNING_TITLES = {
  decimal_guessed: "How the file was read",
  encoding: "How the file was read",
  no_header: "How the file was read",
  number_format: "How the file was read",
  quote: "How the file was read",
  renamed_columns: "How the file was read",
  row_names: "How the file was read",
  separator: "How the file was read",
  shared_gaps: "How the file was read",
  sheet: "How the file was read",
  skipped_columns: "How the file was read",
  skipped_keys: "How the file was read",
  skipped_rows: "How the file was read",
  unknown_zone: "How the file was read",
  zero_based: "How the file was read",
  ambiguous_dates: "The day or the month may come first",
  iris_used: "The table is Iris",
  mixed_column: "A column mixes numbers and words",
  possible_code: "Some numbers may be codes",
  role_kept: "A column keeps its earlier use",
  row_order: "The order of the rows may give the answer away",
  rows_without_time: "Some rows have no time",
  similar_categories: "Some categories look alike",
  similar_labels: "Some labels look alike",
  target_guessed: "The target was guessed",
  uneven_weights: "A few rows bear most of the weight",
  unlabelled_rows: "Some rows have no label",
  weightless_rows: "Some rows have a weight of 0",
  words_as_gaps: "Some words were counted as gaps",
  constraint_fights_data: "A constraint goes against the data",
  few_texts: "There are few texts to learn from",
  needs_group: "The rows may belong in groups",
  needs_time: "The rows may depend on time",
  no_better_than_baseline: "No better than guessing",
  not_converged: "Training stopped early",
  possible_leak: "A column may give the answer away",
  repeated_rows: "Some rows are repeated",
  search_cut_short: "The search ran out of time",
  small_classes: "Some classes have very few rows",
  accuracy_not_reached: "That accuracy cannot be promised",
  threshold_not_reached: "No threshold is precise enough",
  unused_parameter: "A parameter has no effect",
  already_appended: "Nothing was added",
  below_min_score: "The score missed its minimum",
  callers_affected: "The columns or classes changed",
  canary_ended: "A canary was ended",
  few_rows: "Few rows were compared",
  fewer_rows: "Far fewer rows than before",
  holdout_too_small: "The table to compare on is too small",
  holdout_unusable: "The table to compare on does not fit",
  live_changed: "Another version went live meanwhile",
  not_better: "Not clearly better than the live version",
  not_compared: "Not compared with the live version",
  not_inherited: "A setting was not carried over",
  not_promoted: "Not put in service",
  older_revision: "The data set has a newer revision",
  other_metric: "Compared by another metric",
  purpose_missed: "The recall or precision was missed",
  repeated_identifiers: "Some rows are there twice",
  rows_replaced: "Rows were corrected",
  schema_changed: "The columns or classes changed",
  similar_model: "A similar model exists",
  worse_than_live: "Worse than the live version",
  bad_rows: "Some rows could not be scored",
  date_order: "The dates are in another order",
  extra_columns: "Some columns were not used",
  labels_matched: "Some labels were respelt",
  missing_filled: "Gaps were filled",
  option_skipped: "The table lacks a column of weights or segments",
  out_of_range: "An unusual value",
  training_rows: "It was trained on some of these rows",
  unit_mismatch: "The units may differ",
  new_class: "A new class",
  unmatched_outcomes: "Outcomes without a prediction",
  unseen_category: "A new category",
};

export const titleOf = ({ code }) => WARNING_TITLES[code] ?? "Note";

/** One box for each kind, since a table can have the same warning for every column. `offer` is as in `worded`. */
export const warnings = (notices, offer) =>
  [...new Set(notices.map(titleOf))].map((title) => {
    const texts = notices.filter((notice) => titleOf(notice) === title).map((notice) => worded(notice, offer));
    return h("div.notice.warn", h("strong", title), texts.length > 1 ? h("ul", texts.map((text) => h("li", text))) : texts);
  });
