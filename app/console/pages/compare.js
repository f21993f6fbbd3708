// Two versions scored on the same labelled table.

import { formOf, modelPath, post } from "../api.js";
import { h } from "../dom.js";
import { METRICS } from "../format.js";
import { field, select } from "../forms/controls.js";
import { tableForm } from "../forms/table.js";
import { warnings } from "../messages.js";
import { editing } from "../remedies.js";
import { comparison } from "../report/comparison.js";
import { card } from "../widgets.js";

export function compareCard(model, datasets) {
  const numbers = [...new Set([...model.versions.map(({ version }) => version), model.live_version])].filter(Boolean).sort((a, b) => b - a);
  if (numbers.length < 2) return null;
  const choices = numbers.map((number) => [number, `Version ${number}`]);
  const standard = model.live_version ?? numbers[1];
  const [second, first] = [select(choices, numbers.find((number) => number !== standard)), select(choices, standard)];
  const metric = select([["", "The version's own"], ...Object.entries(METRICS)], "", { name: "metric" });
  const controls = h("div.fields", { onchange: () => form.requestSubmit() }, field("Judge", second), field("Against", first), field("By", metric));
  const form = tableForm({ label: "Drop a labelled table to compare on", controls, datasets }, async (table, signal) => {
    if (first.value === second.value) return h("p.notice.plain", "Choose two different versions.");
    const judged = second.value;
    const fields = { versions: `${first.value},${judged}`, metric: metric.value, ...table };
    const result = await post(`${modelPath(model.name)}/compare`, formOf(fields), { signal });
    return [comparison(result, judged), warnings(result.warnings, editing(form))];
  });
  return card("Compare two versions", "Both are scored on the same rows. Use rows that neither was trained on.", form);
}
