// Accuracy against the share of rows answered, and the way to put a cut in service.

import { action, latest } from "../actions.js";
import { get, versionPath } from "../api.js";
import { colour, dot, legend, line, linear, plot, shareAxis } from "../charts.js";
import { fill, h, svg } from "../dom.js";
import { percent, roughly, wholePercent } from "../format.js";
import { field } from "../forms/controls.js";
import { useCut } from "../releases.js";
import { card, loading, stat } from "../widgets.js";

export function confidenceCard(model, version) {
  if (version.metrics.log_loss === null) return null;
  const content = h("div.stack.growing", loading("Drawing…"));
  latest(content, async (signal) => chooser(model, version, await get(`${versionPath(version)}/cuts`, { signal })))();
  return card("When it is sure", inForce(version), content);
}

function inForce({ confidence }) {
  if (!confidence) return "If people take the rows that it doubts, the rest are right more often.";
  const { threshold, target, coverage } = confidence;
  if (threshold === null) return `This version cannot promise ${percent(target)}, so it marks no prediction as confident.`;
  return `For ${percent(target)} accuracy, this version is confident from a probability of ${roughly(threshold)}, which was ${percent(coverage)} of rows.`;
}

/** The cuts that some target would choose: each promises more than all that answer more rows. */
function choosable(cuts) {
  const kept = [];
  for (const cut of cuts.toReversed()) {
    const target = Math.floor(cut.promised * 1000 + 1e-6) / 1000;
    if (target > (kept[0]?.target ?? 0)) kept.unshift({ ...cut, target });
  }
  return kept;
}

function chooser(model, version, { level, cuts }) {
  const choices = choosable(cuts);
  if (!choices.length) return h("p.muted", "This version has no held-out predictions to promise anything from. Retrain it to see them.");
  const current = choices.findLastIndex(({ promised }) => promised >= (version.confidence?.target ?? Infinity));
  const slider = h("input", { type: "range", min: 0, max: choices.length - 1, value: Math.max(current, 0), oninput: () => show() });
  const chosen = () => choices[slider.valueAsNumber];
  const [readout, failure, marker] = [h("div.stats.three"), h("div"), svg("g")];
  let place = () => {};

  function show() {
    const { coverage, accuracy, target } = chosen();
    fill(readout, stat("Answered", percent(coverage)), stat("Right", percent(accuracy)), stat("Promised", percent(target)));
    slider.ariaValueText = `${percent(coverage)} answered, with ${percent(target)} accuracy promised`;
    place(chosen());
  }

  const lowest = Math.min(...cuts.map(({ accuracy }) => accuracy), choices.at(-1).target);
  const chart = plot("Accuracy at each share of rows answered. The slider reads out the values.",
    shareAxis("Share of rows answered"), linear("", Math.max(0, lowest - 0.02), 1, wholePercent, 0.01),
    (x, y) => {
      place = ({ coverage, accuracy, target }) => fill(marker, dot(x(coverage), y(accuracy), colour(0), 5), dot(x(coverage), y(target), colour(1), 5));
      show();
      return [
        line(cuts.map((cut) => [x(cut.coverage), y(cut.accuracy)]), colour(0)),
        line(choices.map((cut) => [x(cut.coverage), y(cut.target)]), colour(1)),
        marker,
      ];
    }, 200);
  show();
  const use = () => useCut(model, version, { target_accuracy: chosen().target }, {
    title: `Promise ${percent(chosen().target)} accuracy?`,
    change: "with its sure predictions marked as confident. Each retraining chooses the cut again",
  });
  return [
    readout, chart,
    legend([["On held-out rows", colour(0)], [`Promised, with ${wholePercent(level)} confidence`, colour(1)]]),
    choices.length > 1 && field("Answer fewer rows, or more", slider),
    h("div.row", h("button", { onclick: action(failure, use) }, "Use this cut")),
    failure,
  ];
}
