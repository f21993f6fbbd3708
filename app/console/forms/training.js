// What training and retraining share: the target, the columns, the settings and the button.

import { action, unmark } from "../actions.js";
import { fill, h } from "../dom.js";
import { withRemedy } from "../remedies.js";
import { go, link, refresh } from "../route.js";
import { card } from "../widgets.js";
import { columnsCard, MOST_COLUMNS } from "./columns.js";
import { checkbox, field, optionField, optionsIn, ticked } from "./controls.js";
import { forgetDraft, keepDraft } from "./drafts.js";
import { OPTIONS } from "./options.js";
import { settingsCard } from "./settings.js";

/** The address of the form that started each job, by the job's ID. */
export const formOfJob = new Map();

/**
 * The parts of a form for a table with these `columns`, which starts from the options in `given`.
 * `values()` gives every option as the text of a form field, which is empty if it is not set.
 */
export function trainingParts({ columns, candidates = [], given, version, datasets }) {
  const names = columns.map(({ name }) => name);
  const likely = new Set([given.target, ...candidates]);
  const option = (name) => h("option", { value: name, selected: name === given.target }, name);
  const target = h("select", { name: "target", required: true },
    h("option", { value: "" }, "Choose a column…"),
    h("optgroup", { label: "Likely" }, names.filter((name) => likely.has(name)).map(option)),
    h("optgroup", { label: "Others" }, names.filter((name) => !likely.has(name)).map(option)));
  const isCodes = checkbox("target_is_codes", given.categorical?.includes(given.target));
  const codesField = ticked(OPTIONS.target_is_codes.label, isCodes);
  const promote = optionField("promote");
  const [uses, settings] = [columnsCard(columns, version), settingsCard(given, columns.slice(0, MOST_COLUMNS), datasets)];

  function values() {
    const lists = uses.lists(target.value);
    lists.categorical = lists.categorical.filter((name) => name !== target.value);
    if (isCodes.checked && !codesField.hidden) lists.categorical.push(target.value);
    const texts = Object.entries(lists).map(([list, names]) => [list, names.length ? JSON.stringify(names) : ""]);
    return { target: target.value, ...Object.fromEntries(texts), ...settings.values() };
  }

  function showTarget() {
    uses.markTarget(target.value);
    const column = columns.find(({ name }) => name === target.value);
    codesField.hidden = !isCodes.checked && (!column || (column.type === "category" && !column.problem));
  }

  showTarget();
  return {
    values,
    showTarget,
    promote: () => optionsIn(promote).promote,
    cards: (nameField, notice) => [
      card("What to predict", null,
        h("div.fields.wide", field(OPTIONS.target.label, target, "The model learns to tell its values apart."), nameField, promote),
        codesField,
        notice),
      settings.element,
      uses.element,
    ],
  };
}

/** What will become of a model's service when a new version of it has been trained. */
export function releaseOutlook({ live_version: live, canary }, promote) {
  if (promote === "false") return live ? `Version ${live} stays live.` : "It stays out of service until you promote it.";
  if (!live) return "No version is live, so the new one will be.";
  const condition = {
    unless_worse: "unless it is clearly worse, or the service finds another reason to keep it back",
    if_better: "only if it is clearly better",
    true: "even if it is worse, or its columns or classes differ",
  }[promote];
  return `The new version replaces live version ${live} ${condition}.${canary ? ` That ends the canary of version ${canary.version}.` : ""}`;
}

/** `submit` resolves to the job that it started, if it did. `onEdit` also runs at the start. */
export function trainingForm({ draft, verb, content, onEdit, submit }) {
  const failure = h("div");
  const onsubmit = action(failure, async () => {
    const [address, job] = [location.hash, await submit()];
    if (!job) return;
    formOfJob.set(job.id, address);
    go(link(`jobs/${job.id}`, { then: "report" }));
  });
  const form = h("form.stack", { onsubmit, oninput: onEdit }, content, h("div.dock", failure, h("button.primary", verb)));
  // The message lies over the form, so it makes way for the correction.
  form.addEventListener("input", () => {
    fill(failure);
    unmark(form);
  });
  const startAfresh = () => {
    forgetDraft(draft);
    refresh();
  };
  if (keepDraft(draft, form)) {
    form.prepend(h("div.notice.plain.row.apart",
      "Your earlier choices are filled in.", h("button.small", { type: "button", onclick: startAfresh }, "Start afresh")));
  }
  onEdit();
  form.prepend(withRemedy(form, verb) ?? "");
  return form;
}
