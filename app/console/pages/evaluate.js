// Scoring a version on a labelled table.

import { formOf, getAll, modelPath, post } from "../api.js";
import { h } from "../dom.js";
import { MOST_COLUMNS } from "../forms/columns.js";
import { changed, checkbox, optionField, optionsIn, ticked } from "../forms/controls.js";
import { keepDraft } from "../forms/drafts.js";
import { tableForm } from "../forms/table.js";
import { warnings } from "../messages.js";
import { editing } from "../remedies.js";
import { confusionCard, perClassCard } from "../report/classes.js";
import { scoreCard } from "../report/score.js";
import { segmentCards } from "../report/segments.js";
import { card } from "../widgets.js";
import { scoreHistory } from "./history.js";

export async function evaluateTab({ version, signal }) {
  const path = modelPath(version.name);
  const history = scoreHistory(version, signal);
  const [datasets] = await Promise.all([getAll("datasets", signal), history.load()]);

  const { target, columns, segments } = version.origin;
  const others = columns.filter((name) => name !== target).slice(0, MOST_COLUMNS);
  const options = h("div.fields.wide",
    optionField("target", "", { placeholder: target }),
    optionField("weight", "", { choices: [["", "As in training"], [",", "None"], ...others.map((name) => [name, name])], hint: null }),
    optionField("segments", segments, { columns: others }));
  const inTraining = optionsIn(options);
  const skipsBadRows = checkbox("on_error");
  const controls = h("div.stack",
    ticked("Leave out the rows that cannot be scored", skipsBadRows),
    h("details", h("summary", "Target, weights and segments"), options));
  keepDraft(`evaluate/${version.name}`, controls);
  const form = tableForm({ label: "Drop a labelled table", controls, datasets }, async (table, signal) => {
    // What is left alone is not sent, since the service then passes over a column that this table lacks.
    const edits = changed(inTraining, optionsIn(options));
    if (edits.segments === "") edits.segments = "[]";
    const fields = { version: version.version, ...edits, on_error: skipsBadRows.checked ? "report" : "refuse", ...table };
    const result = await post(`${path}/evaluate`, formOf(fields), { signal });
    await history.load();
    const scored = { classes: version.classes, metrics: result.metrics };
    return [
      scoreCard(result.metrics, result.source),
      warnings(result.warnings, editing(form)),
      segmentCards(result.metrics.segments, version.positive),
      h("div.columns", confusionCard(scored), perClassCard(scored)),
    ];
  });
  return [card(`Evaluate version ${version.version}`, "See how it does on rows whose answers are known. Each result is kept.", form), history.element];
}
