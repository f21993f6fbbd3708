// Scoring a version on a labelled table, and the scores of earlier tables.

import { formOf, get, getAll, modelPath, post } from "../api.js";
import { colour, dot, legend, line, linear, plot } from "../charts.js";
import { fill, h, svg } from "../dom.js";
import { count, day, metric, METRICS, range, when } from "../format.js";
import { checkbox, field, optionField, optionsIn, select, ticked } from "../forms/controls.js";
import { keepDraft } from "../forms/drafts.js";
import { tableForm } from "../forms/table.js";
import { warnings } from "../messages.js";
import { confusionCard, perClassCard } from "../report/classes.js";
import { scoreCard } from "../report/score.js";
import { card, table } from "../widgets.js";

const MOST_EVALUATIONS = 100;
const MOST_DATES = 4;

export async function evaluateTab({ version, signal }) {
  const path = modelPath(version.name);
  const history = h("div.stack");
  const showHistory = async () =>
    fill(history, historyCard(await get(`${path}/evaluations`, { query: { limit: MOST_EVALUATIONS }, signal }), version.metric));
  const [datasets] = await Promise.all([getAll("datasets", signal), showHistory()]);

  const target = h("div.fields.wide", optionField("target", "", { placeholder: version.origin?.target }));
  const skipsBadRows = checkbox("on_error");
  const controls = h("div.stack", target, ticked("Leave out the rows that cannot be scored", skipsBadRows));
  keepDraft(`evaluate/${version.name}`, controls);
  const form = tableForm({ label: "Drop a labelled table", controls, datasets }, async (table, signal) => {
    const fields = { version: version.version, ...optionsIn(target), on_error: skipsBadRows.checked ? "report" : "refuse", ...table };
    const result = await post(`${path}/evaluate`, formOf(fields), { signal });
    await showHistory();
    const scored = { classes: version.classes, metrics: result.metrics };
    return [
      scoreCard(result.metrics, result.source),
      warnings(result.warnings),
      h("div.columns", confusionCard(scored), perClassCard(scored)),
    ];
  });
  return [card(`Evaluate version ${version.version}`, "See how it does on rows whose answers are known. Each result is kept.", form), history];
}

function historyCard({ evaluations, total }, ownMetric) {
  if (!total) return card("The score over time", "Each table that you evaluate will add a point here.");
  const [chosen, content] = [select(Object.entries(METRICS), ownMetric, { onchange: show }), h("div.stack")];

  function show() {
    const name = chosen.value;
    const rows = evaluations.map(({ created_at, source, version, metrics }) => [
      h("span.unbroken", when(created_at)),
      metric(name, metrics[name]),
      version,
      metrics.intervals[name] ? range(name, metrics.intervals[name]) : "–",
      count(metrics.rows),
      source ?? "–",
    ]);
    const scored = evaluations.filter(({ metrics }) => metrics[name] !== null).toReversed();
    fill(content,
      scored.length > 1 && historyPlot(scored, name),
      table("Evaluations", ["When", `#${METRICS[name]}`, "#Version", "#95% interval", "#Rows", "Table"], rows));
  }

  show();
  const lead = total > evaluations.length ? `The last ${evaluations.length} of ${count(total)} evaluations.` : "Every evaluation of this model.";
  return card("The score over time", lead, h("div.fields", field("Score", chosen)), content);
}

/** The points are evenly spaced, since evaluations tend to come in bursts. */
function historyPlot(evaluations, name) {
  const points = evaluations.map(({ version, metrics, created_at }, place) =>
    ({ place, version, created_at, score: metrics[name], interval: metrics.intervals[name] ?? [metrics[name], metrics[name]] }));
  const versions = [...new Set(points.map(({ version }) => version))];
  const tint = (version) => colour(versions.indexOf(version));
  const ends = points.flatMap(({ interval }) => interval);
  const dated = points.filter(({ place }) => place % Math.ceil(points.length / MOST_DATES) === 0);
  const across = { title: "Evaluations, oldest first", low: -0.5, high: points.length - 0.5, ticks: dated.map(({ place, created_at }) => [place, day(created_at)]) };
  const up = linear(METRICS[name], Math.min(...ends) - 0.005, Math.max(...ends) + 0.005, (value) => metric(name, value));
  return [
    plot(`${METRICS[name]} of each evaluation. The table has the values.`, across, up,
      (x, y) => [
        versions.map((own) => line(points.filter(({ version }) => version === own).map(({ place, score }) => [x(place), y(score)]), tint(own))),
        points.map(({ place, version, score, interval: [low, high] }) => [
          svg("line.whisker", { x1: x(place), x2: x(place), y1: y(low), y2: y(high), style: { "--tint": tint(version) } }),
          dot(x(place), y(score), tint(version), 5, metric(name, score)),
        ]),
      ], 240),
    legend(versions.map((version) => [`Version ${version}`, tint(version)])),
  ];
}
