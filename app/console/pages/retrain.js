// Retraining one version. The service repeats its recipe, so only what the user changed is sent.

import { formOf, get, getAll, modelPath, post, versionPath } from "../api.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import { changed, checkbox, field, optionsIn, select, setOptions, ticked } from "../forms/controls.js";
import { dropZone } from "../forms/drop.js";
import { OPTIONS } from "../forms/options.js";
import { readingOptions } from "../forms/reading.js";
import { FORMATS, requireContent } from "../forms/table.js";
import { releaseOutlook, trainingForm, trainingParts } from "../forms/training.js";
import { card } from "../widgets.js";

// No data set can have these names.
const [OWN, DROPPED] = [":own", ":dropped"];
const droppedFiles = new Map();

export async function retrainTab({ model, version, query, signal }) {
  const { origin } = version;
  // The service never starts from rows that were kept back, but from those of the live version.
  const { reason } = version.release;
  const isKeptBack = model.live_version && !version.release.live && reason !== "not_promoted" && version.warnings.some(({ code }) => code === reason);
  const rowsOf = isKeptBack ? await get(versionPath({ name: model.name, version: model.live_version }), { signal }) : version;
  const [own, datasets, log] = await Promise.all([ownTable(rowsOf.origin, signal), getAll("datasets", signal), get(`${modelPath(model.name)}/log`, { signal })]);
  const given = { ...origin, ...origin.recipe };
  const parts = trainingParts({ columns: own?.columns ?? origin.columns.map((name) => ({ name })), given, version, datasets });
  const draft = ["retrain", version.name, version.version, query.dataset, query.revision, query.append, query.outcomes, query.remedy].join("/");
  const source = sourceCard({ version, rowsOf, own, datasets, log, query, draft });
  const [recipe, outlook] = [parts.values(), h("p.notice.plain", { role: "status" })];

  function onEdit() {
    parts.showTarget();
    source.show();
    outlook.textContent = releaseOutlook(model, parts.promote());
  }

  function submit() {
    const edits = { ...changed(recipe, parts.values()), ...source.readingEdits() };
    const clear = Object.keys(edits).filter((name) => !edits[name]).join(",");
    // Unnamed, it is whichever version is live by then, so an old tab drops no rows added since.
    const fields = { ...edits, clear, version: version.live ? null : version.version, promote: parts.promote(), wait: 0, ...source.fields() };
    return post(`${modelPath(version.name)}/retrain`, formOf(fields));
  }

  const content = [
    !origin.recipe && h("p.notice.plain", "This version is too old to list its settings. Those that you leave alone are still repeated."),
    source.element,
    parts.cards(null, outlook),
  ];
  return trainingForm({ draft, verb: "Retrain", content, onEdit, submit });
}

/** The very table that a version was trained on, unless it was deleted or is on another server. */
async function ownTable({ dataset, revision, sha256 }, signal) {
  const stored = await get(`datasets/${encodeURIComponent(dataset)}`, { query: { revision }, signal }).catch((error) => {
    if (![404, 422].includes(error.status)) throw error;
  });
  return stored?.sha256 === sha256 ? stored : null;
}

function sourceCard({ version, rowsOf, own, datasets, log, query, draft }) {
  const revisionOf = (name) => (name === query.dataset && query.revision) || datasets.find((each) => each.name === name).revision;
  const whose = rowsOf === version ? "Its own" : `Live version ${rowsOf.version}'s`;
  const choices = [
    own ? [OWN, `${whose}: ${own.name}, revision ${own.revision}, ${plural(own.rows, "row")}`] : ["", `${whose} is not stored here…`],
    [DROPPED, ""],
    ...datasets.map(({ name }) => [name, `${name}, revision ${revisionOf(name)}`]),
  ];
  const table = select(choices, query.dataset, { name: "dataset", required: true });
  const append = checkbox("append", query.append === "true");
  const appendField = ticked(OPTIONS.append.label, append);
  const outcomes = checkbox("outcomes", log.labelled > 0 && query.outcomes === "true");
  const reading = readingOptions(version.origin.recipe ?? {}, {});
  const recorded = optionsIn(reading);

  function take(file) {
    if (droppedFiles.has(draft)) setOptions(reading, recorded); // What was typed was for the file before.
    droppedFiles.set(draft, file);
    table.value = DROPPED;
    table.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function show() {
    const file = droppedFiles.get(draft);
    Object.assign(table.options[1], { hidden: !file, disabled: !file, text: `The file ${file?.name ?? ""}` });
    reading.hidden = table.value !== DROPPED;
    appendField.hidden = !own || table.value === OWN;
  }

  function fields() {
    const learned = outcomes.checked ? { outcomes: true } : {};
    if (table.value === OWN) return learned;
    const added = { ...learned, append: append.checked };
    if (table.value !== DROPPED) return { ...added, dataset: table.value, revision: revisionOf(table.value) };
    requireContent(droppedFiles.get(draft));
    return { ...added, file: droppedFiles.get(draft) };
  }

  const element = card(`Retrain version ${version.version}`, "Every setting is repeated, unless you change it below.",
    dropZone("Drop a newer table here", FORMATS, take),
    h("div.fields.pair", field(OPTIONS.dataset.label, table)),
    appendField,
    log.labelled > 0 && ticked(OPTIONS.outcomes.label, outcomes),
    reading);
  return { element, show, fields, readingEdits: () => (reading.hidden ? {} : changed(recorded, optionsIn(reading))) };
}
