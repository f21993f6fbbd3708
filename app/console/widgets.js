// The parts that pages are made of.

import { fill, h } from "./dom.js";
import { capital, count } from "./format.js";
import { here, link } from "./route.js";

export const heading = (title, lead, ...actions) =>
  h("div.heading", h("div", h("h1", title), lead && h("p.muted", lead)), h("div.row", actions));

export const card = (title, lead, ...content) =>
  h("section.card", { "aria-label": title }, h("header", h("h2", title), lead && h("p.muted", lead)), content);

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const loading = (text) => h("p.loading", { role: "status" }, text);

export const empty = (title, advice, ...actions) =>
  h("div.card.empty", h("h2", title), advice && h("p.muted", advice), h("div.row", actions));

export const stat = (label, value, note) =>
  h("div.stat", h("span.muted", label), h("strong", value), note && h("small.muted", note));

export const facts = (pairs) =>
  h("dl.facts", pairs.filter(Boolean).map(([term, value]) => h("div", h("dt", term), h("dd", value))));

export function problem({ message, details = [] }) {
  const more = details.filter((detail) => !message.includes(detail.message));
  return h("div.notice.bad", { role: "alert" },
    sentence(message),
    more.length > 0 && h("ul", more.map((detail) => h("li", detail.message))));
}

// A message may start with a column's name, whose case matters.
const sentence = (message) => (/^(the|this|there|no|a|an) /.test(message) ? capital(message) : message);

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
  mixed_column: "A column mixes numbers and words",
  target_guessed: "The target was guessed",
  similar_model: "A similar model exists",
  not_promoted: "Not put in service after training",
  below_min_score: "The score missed its minimum",
  schema_changed: "The columns or classes changed",
  out_of_range: "An unusual value",
  missing_filled: "A gap was filled",
  unseen_category: "A new category",
};

export const warnings = (notices) =>
  notices.map(({ code, message }) =>
    h("p.notice.warn", h("strong", WARNING_TITLES[code] ?? "Note"), sentence(message)));

let toastTimer;

export function toast(text) {
  const box = document.querySelector("#toast");
  fill(box, h("p", text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(box), 5000);
}

/** An event handler that runs `work` once at a time, and puts its failure in `outlet`. */
export function action(outlet, work) {
  return async (event) => {
    event.preventDefault();
    const control = event.submitter ?? event.currentTarget;
    // Not `disabled`, which would drop the keyboard's focus.
    if (control.ariaDisabled) return;
    control.ariaDisabled = "true";
    fill(outlet);
    try {
      await work();
    } catch (error) {
      fill(outlet, problem(error));
      outlet.scrollIntoView({ block: "nearest" });
    } finally {
      control.ariaDisabled = null;
    }
  };
}

/** A function that fills `outlet` with what `work` gives. A later call cancels an earlier one. */
export function latest(outlet, work) {
  let run = null;
  return async (...values) => {
    run?.abort();
    const { signal } = (run = new AbortController());
    outlet.ariaBusy = "true";
    const content = await work(signal, ...values).catch(problem);
    if (signal.aborted) return;
    outlet.ariaBusy = null;
    fill(outlet, content);
  };
}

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

/** Each row's first cell heads it. A column whose title starts with # holds numbers. */
export function table(label, columns, rows) {
  const kind = (index) => (columns[index].startsWith("#") ? ".number" : "");
  const cell = (content, index) =>
    index ? h(`td${kind(index)}`, content) : h("th", { scope: "row" }, content);
  return scroller(label,
    h("table",
      h("thead", h("tr", columns.map((title, index) =>
        h(`th${kind(index)}`, { scope: "col" }, title.replace(/^#/, ""))))),
      h("tbody", rows.map((cells) => h("tr", cells.map(cell))))));
}

export const scroller = (label, content) =>
  h("div.scroller", { role: "group", "aria-label": label, tabindex: 0 }, content);

export function pager({ total, limit, offset }, [before, after] = ["Previous", "Next"]) {
  if (total <= limit && !offset) return null;
  const { parts, query } = here();
  const to = (start, text) =>
    h("a.button.small", { href: link(parts.join("/"), { ...query, offset: start }) }, text);
  return h("nav.row.end", { "aria-label": "Pages" },
    h("span.muted", `${count(Math.min(offset + 1, total))}–${count(Math.min(offset + limit, total))} of ${count(total)}`),
    offset > 0 && to(Math.max(0, offset - limit), before),
    offset + limit < total && to(offset + limit, after));
}

/** A real file input, stretched unseen over the zone, serves the keyboard and the pointer. */
export function dropZone(label, hint, onFile) {
  const onchange = () => {
    const [file] = input.files;
    input.value = "";
    if (file) onFile(file);
  };
  const input = h("input", { type: "file", "aria-label": label, onchange });
  const zone = h("div.drop",
    {
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop: ({ dataTransfer: { files } }) => {
        zone.classList.remove("over");
        if (files.length) onFile(files[0]);
      },
    },
    h("strong", label), h("span.muted", hint), h("span.button", { "aria-hidden": "true" }, "Choose a file"), input);
  return zone;
}
