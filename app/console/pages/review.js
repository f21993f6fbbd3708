// The second step of training: how the table was read, and what to learn from it.

import { action } from "../actions.js";
import { formOf, get, getAll, post } from "../api.js";
import { h, update } from "../dom.js";
import { plural } from "../format.js";
import { changed, field, nameInput, optionsIn } from "../forms/controls.js";
import { takesFiles } from "../forms/drop.js";
import { COLUMN_USES, OPTIONS } from "../forms/options.js";
import { CHARACTER_NAMES, readingOptions } from "../forms/reading.js";
import { releaseOutlook, trainingForm, trainingParts } from "../forms/training.js";
import { warnings } from "../messages.js";
import { link } from "../route.js";
import { heading, toast } from "../widgets.js";
import { trainOn, upload, uploadedFiles } from "./uploads.js";

// Left out, these would be inherited from a model of the same name. A lone comma names no column.
const NO_COLUMNS = Object.fromEntries([...Object.keys(COLUMN_USES), "group", "time"].map((name) => [name, ","]));

/** Resolves to null if the table is not stored. */
export async function reviewPage({ query, signal }) {
  const [dataset, models, datasets] = await Promise.all([
    get(`datasets/${encodeURIComponent(query.dataset)}`, { query: { revision: query.revision }, signal }).catch((error) => {
      if (error.status !== 404) throw error;
    }),
    getAll("models", signal),
    getAll("datasets", signal),
  ]);
  if (!dataset) return null;
  const reading = uploadedFiles.has(dataset.sha256) ? readingForm(dataset, signal) : null;
  const parts = trainingParts({
    columns: dataset.columns,
    candidates: dataset.target_candidates,
    given: { target: dataset.target, tune: true },
    datasets,
  });
  const [name, notice] = [nameInput(dataset.name), h("div", { role: "status" })];

  function onEdit() {
    parts.showTarget();
    const model = models.find((each) => each.name === name.value);
    update(notice, model && existingModel(model, parts.promote(), dataset));
  }

  async function submit() {
    // The columns on the page are those of the last reading, so the user must see the new ones first.
    if (reading?.isEdited()) return reading.form.requestSubmit();
    const given = Object.fromEntries(Object.entries(parts.values()).filter(([, text]) => text));
    const source = { dataset: dataset.name, revision: dataset.revision };
    return post("train", formOf({ ...NO_COLUMNS, ...given, ...source, name: name.value, promote: parts.promote(), wait: 0 }));
  }

  const content = parts.cards(field(OPTIONS.name.label, name), notice);
  return takesFiles(
    h("div.stack",
      heading("Train a model", summary(dataset), h("a.button", { href: link("train") }, "Use another table")),
      warnings(dataset.warnings),
      reading?.form ?? h("p.muted", "To read this table another way, drop its file here again."),
      trainingForm({ draft: `train/${dataset.name}`, verb: "Train", content, onEdit, submit })),
    trainOn);
}

function summary({ name, revision, rows, columns, reading: { format, encoding, separator, sheet } }) {
  return [
    revision > 1 ? `${name}, revision ${revision}` : name,
    plural(rows, "row"),
    plural(columns.length, "column"),
    format?.toUpperCase(),
    encoding?.toUpperCase(),
    separator && `${CHARACTER_NAMES[separator] ?? separator}-separated`,
    sheet && `sheet ${sheet}`,
  ].filter(Boolean).join(" · ");
}

const existingModel = (model, promote, { name, revision }) =>
  h("p.notice.warn",
    h("strong", `A model named ${model.name} exists, and this adds a version to it`),
    releaseOutlook(model, promote),
    " Its metric, its words for a gap and the roles of its columns carry over, but not its other settings. To repeat them all, ",
    h("a", { href: link(`models/${model.name}/retrain`, { dataset: name, revision }) }, "retrain it on this table"),
    ". For a separate model, choose another name.");

function readingForm(dataset, signal) {
  const failure = h("div");
  const onsubmit = action(failure, async () => {
    await upload({ ...optionsIn(form), file: uploadedFiles.get(dataset.sha256) }, signal);
    toast("The file was read again with your changes. Check the columns, then train.");
  });
  const form = h("form.card", { onsubmit }, readingOptions(dataset.options ?? {}, dataset, h("div.row", h("button", "Read again"))), failure);
  const applied = optionsIn(form);
  return { form, isEdited: () => Object.keys(changed(applied, optionsIn(form))).length > 0 };
}
