// The second step of training: how the table was read, and what to learn from it.

import { action } from "../actions.js";
import { formOf, get, getAll, modelPath, post } from "../api.js";
import { h, update } from "../dom.js";
import { plural } from "../format.js";
import { changed, field, nameInput, optionsIn } from "../forms/controls.js";
import { takesFiles } from "../forms/drop.js";
import { COLUMN_USES, METHOD, OPTIONS } from "../forms/options.js";
import { CHARACTER_NAMES, readingOptions } from "../forms/reading.js";
import { releaseOutlook, trainingForm, trainingParts } from "../forms/training.js";
import { warnings } from "../messages.js";
import { editing } from "../remedies.js";
import { link } from "../route.js";
import { heading, toast } from "../widgets.js";
import { trainOn, upload, uploadedFiles } from "./uploads.js";

// A file of these formats says which column is the target. In any other it is only a guess.
const DECLARES_TARGET = ["arff", "libsvm"];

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
  const versionToFollow = (name) => currentVersion(models.find((each) => each.name === name), dataset, signal);
  const earlier = await versionToFollow(dataset.name);
  const purpose = Object.entries({ ...earlier?.origin, ...earlier?.origin.recipe }).filter(([name]) => !METHOD.includes(name));
  const reading = uploadedFiles.has(dataset.sha256) ? readingForm(dataset, earlier?.origin.recipe, signal) : null;
  const parts = trainingParts({
    columns: dataset.columns,
    candidates: [dataset.target, ...dataset.target_candidates],
    given: { target: DECLARES_TARGET.includes(dataset.reading.format) && dataset.target, tune: true, ...Object.fromEntries(purpose) },
    version: earlier,
    datasets,
  });
  const inherited = parts.values();
  const [name, notice] = [nameInput(dataset.name), h("div", { role: "status" })];

  function onEdit() {
    parts.showTarget();
    const model = models.find((each) => each.name === name.value);
    update(notice, model && existingModel(model, parts.promote(), dataset));
  }

  async function submit() {
    // The columns on the page are those of the last reading, so the user must see the new ones first.
    if (reading?.isEdited()) return reading.form.requestSubmit();
    const given = parts.values();
    const clear = name.value === earlier?.name ? Object.keys(changed(inherited, given)).filter((each) => !given[each]) : [];
    const lists = name.value === earlier?.name ? {} : withListsOf(await versionToFollow(name.value), given);
    const source = { dataset: dataset.name, revision: dataset.revision };
    return post("train", formOf({ ...given, ...lists, ...source, clear: clear.join(","), name: name.value, promote: parts.promote(), wait: 0 }));
  }

  const content = parts.cards(field(OPTIONS.name.label, name), notice);
  const forms = h("div.stack",
    reading?.form ?? h("p.muted", "To read this table another way, drop its file here again."),
    trainingForm({ draft: `train/${dataset.name}${query.remedy ?? ""}`, verb: "Train", content, onEdit, submit }));
  return takesFiles(
    h("div.stack",
      heading("Train a model", summary(dataset), h("a.button", { href: link("train") }, "Use another table")),
      warnings(dataset.warnings, editing(forms)),
      forms),
    trainOn);
}

/** The version that a training of this model follows, if its target is in the table. It lists only the table's columns. */
async function currentVersion(model, { columns }, signal) {
  if (!model) return undefined;
  const path = modelPath(model.name);
  const version = model.live_version
    ? await get(`${path}/versions/${model.live_version}`, { signal })
    : (await get(path, { query: { limit: 1 }, signal })).versions[0];
  const { origin } = version;
  const names = new Set(columns.map(({ name }) => name));
  for (const list of Object.keys(COLUMN_USES)) {
    origin[list] = origin[list].filter((name) => names.has(name));
    delete origin.recipe?.[list];
  }
  return names.has(origin.target) ? version : undefined;
}

/** A list that is sent replaces the inherited one, so it must also have the columns that the form says nothing of. */
function withListsOf(version, given) {
  const lists = Object.keys(COLUMN_USES).filter((list) => version && given[list]).map((list) => [list, JSON.parse(given[list])]);
  const chosen = new Set([given.target, ...lists.flatMap(([, names]) => names)]);
  return Object.fromEntries(lists.map(([list, names]) =>
    [list, JSON.stringify([...version.origin[list].filter((name) => !chosen.has(name)), ...names])]));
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
    " Its columns, scoring and threshold carry over, and the method starts afresh. To repeat that too, ",
    h("a", { href: link(`models/${model.name}/retrain`, { dataset: name, revision }) }, "retrain it on this table"),
    ". For a separate model, choose another name.");

/** It shows the options of the earlier version's `recipe` too, and Train then applies them first. */
function readingForm(dataset, recipe, signal) {
  const failure = h("div");
  const onsubmit = action(failure, async () => {
    await upload({ ...optionsIn(form), file: uploadedFiles.get(dataset.sha256) }, signal);
    toast("The file was read again with these options. Check the columns, then train.");
  });
  const form = h("form.card.reads", { onsubmit }, readingOptions({ ...recipe, ...dataset.options }, dataset, h("div.row", h("button", "Read again"))), failure);
  const applied = optionsIn(readingOptions(dataset.options ?? {}, dataset));
  return { form, isEdited: () => Object.keys(changed(applied, optionsIn(form))).length > 0 };
}
