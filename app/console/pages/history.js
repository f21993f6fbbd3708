// The score over time: a model's earlier evaluations.

import { get, modelPath, send } from "../api.js";
import { colour, dot, legend, line, linear, plot } from "../charts.js";
import { ask } from "../dialog.js";
import { fill, h, svg } from "../dom.js";
import { count, day, metric, METRICS, range, when } from "../format.js";
import { field, select } from "../forms/controls.js";
import { card, longName, table } from "../widgets.js";

const TITLE = "The score over time";
const MOST_EVALUATIONS = 100;
const MOST_DATES = 4;

/** `load()` fills the element, or brings it up to date. */
export function scoreHistory(version, signal) {
  const path = `${modelPath(version.name)}/evaluations`;
  const [element, content] = [h("div.stack"), h("div.stack")];
  const chosen = select(Object.entries(METRICS), version.metric, { onchange: show });
  let evaluations = [];

  async function load() {
    const { total, ...page } = await get(path, { query: { limit: MOST_EVALUATIONS }, signal });
    if (!total) return fill(element, card(TITLE, "Each table that you evaluate will add a point here."));
    evaluations = withDoubts(page.evaluations.toReversed());
    const lead = total > evaluations.length ? `The last ${evaluations.length} of ${count(total)} evaluations.` : "Every evaluation of this model.";
    fill(element, card(TITLE, lead, h("div.fields", field("Score", chosen)), content));
    show();
  }

  function remove({ number, source, created_at }) {
    async function work() {
      await send("DELETE", `${path}/${number}`).catch((error) => {
        if (error.status !== 404) throw error;
      });
      await load();
    }
    ask("Remove this evaluation?", h("p", `The score on ${source ?? "a table"}, from ${when(created_at)}, leaves the list. No version changes.`), "Remove", { danger: true, work });
  }

  function show() {
    const name = chosen.value;
    const rows = evaluations.toReversed().map((each) => [
      [longName(each.source ?? "–"), h("small.muted", when(each.created_at)), each.doubt && h("small.caution", each.doubt)],
      [metric(name, each.metrics[name]), each.metrics.intervals[name] && h("small.muted", range(name, each.metrics.intervals[name]))],
      each.version,
      count(each.metrics.rows),
      h("button.small", { onclick: () => remove(each), "aria-label": `Remove evaluation ${each.number}` }, "Remove"),
    ]);
    const scored = evaluations.filter(({ metrics }) => metrics[name] !== null);
    fill(content,
      scored.length > 1 && historyPlot(scored, name),
      table("Evaluations", ["Table", `#${METRICS[name]}`, "#Version", "#Rows", "Actions"], rows));
  }

  return { element, load };
}

/** Gives a `doubt` to each evaluation, oldest first, that says nothing of how its version does on new rows. */
function withDoubts(evaluations) {
  const seen = new Set();
  return evaluations.map((each) => {
    const { version, metrics, source, warnings } = each;
    // Only the same rows give a version the same log loss, whatever their file's name, format or order.
    const rows = JSON.stringify([version, metrics.confusion_matrix, metrics.log_loss?.toPrecision(10) ?? source]);
    const isRepeat = seen.has(rows);
    seen.add(rows);
    const isTrainedOn = warnings.some(({ code }) => code === "training_rows");
    return { ...each, doubt: isTrainedOn ? "Has training rows, so the score is too high" : isRepeat && "The same rows as an earlier table" };
  });
}

/** The points are evenly spaced, since evaluations tend to come in bursts. */
function historyPlot(evaluations, name) {
  const points = evaluations.map(({ metrics, ...others }, place) =>
    ({ ...others, place, score: metrics[name], interval: metrics.intervals[name] ?? [metrics[name], metrics[name]] }));
  const versions = [...new Set(points.map(({ version }) => version))];
  const tint = (version) => colour(versions.indexOf(version));
  const ends = points.flatMap(({ interval }) => interval);
  const dated = points.filter(({ place }) => place % Math.ceil(points.length / MOST_DATES) === 0);
  const across = { title: "Evaluations, oldest first", low: -0.5, high: points.length - 0.5, ticks: dated.map(({ place, created_at }) => [place, day(created_at)]) };
  const up = linear(METRICS[name], Math.min(...ends) - 0.005, Math.max(...ends) + 0.005, (value) => metric(name, value));
  const sound = points.filter(({ doubt }) => !doubt);
  return [
    plot(`${METRICS[name]} of each evaluation. The table has the values.`, across, up,
      (x, y) => [
        versions.map((own) => line(sound.filter(({ version }) => version === own).map(({ place, score }) => [x(place), y(score)]), tint(own))),
        points.map(({ place, version, score, doubt, interval: [low, high] }) =>
          svg(doubt ? "g.doubted" : "g",
            svg("line.whisker", { x1: x(place), x2: x(place), y1: y(low), y2: y(high), style: { "--tint": tint(version) } }),
            dot(x(place), y(score), tint(version), 5, [metric(name, score), doubt].filter(Boolean).join(". ")))),
      ], 240),
    legend(versions.map((version) => [`Version ${version}`, tint(version)])),
    sound.length < points.length && h("small.muted", "A hollow point is from training rows or a repeated table, and the line passes it by."),
  ];
}
