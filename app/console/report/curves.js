// The report's curves: threshold, calibration and loss.

import { colour, dot, legend, line, linear, plot } from "../charts.js";
import { fill, h, svg } from "../dom.js";
import { count, percent, plural, roughly, wholePercent } from "../format.js";
import { card, field, stat } from "../widgets.js";

const shareAxis = (title) => linear(title, 0, 1, wholePercent);

export function thresholdCard({ positive, threshold, metrics: { thresholds: points } }) {
  if (!points.length) return null;
  const slider = h("input", {
    type: "range",
    min: points[0].threshold,
    max: points.at(-1).threshold,
    step: 0.01,
    value: threshold ?? 0.5,
    oninput: () => show(),
  });
  const [readout, advice, marker] = [h("div.stats.three"), h("p.muted"), svg("g")];
  // Where no row is flagged there is no precision, though the API writes it as 0.
  const flagging = points.filter(({ precision, recall }) => precision || recall);
  let place = () => {};

  function show() {
    const distance = (point) => Math.abs(point.threshold - slider.valueAsNumber);
    const point = points.reduce((best, next) => (distance(next) < distance(best) ? next : best));
    const precision = percent(flagging.includes(point) ? point.precision : null);
    fill(readout, stat("Threshold", point.threshold.toFixed(2)), stat("Precision", precision), stat("Recall", percent(point.recall)));
    fill(advice, "To use it, send ", h("code", `threshold=${point.threshold}`), " with a prediction.");
    slider.ariaValueText = `${point.threshold}: precision ${precision}, recall ${percent(point.recall)}`;
    place(point);
  }

  const chart = plot("Precision and recall at each threshold. The slider reads out the values.",
    linear("Threshold", 0, 1), shareAxis(""),
    (x, y) => {
      place = ({ threshold, recall }) =>
        fill(marker,
          svg("line.guide", { x1: x(threshold), x2: x(threshold), y1: y(0), y2: y(1) }),
          dot(x(threshold), y(recall), colour(1), 5));
      show();
      return [
        line(flagging.map((point) => [x(point.threshold), y(point.precision)]), colour(0)),
        line(points.map((point) => [x(point.threshold), y(point.recall)]), colour(1)),
        marker,
      ];
    }, 200);
  show();
  return card("Threshold", `A lower threshold finds more rows of “${positive}”, and raises more false alarms.`,
    readout, chart, legend([["Precision", colour(0)], ["Recall", colour(1)]]),
    field(`Predict “${positive}” from this probability`, slider), advice);
}

export function calibrationCard({ positive, metrics: { calibration: bins } }) {
  if (!bins.length) return null;
  const say = ({ predicted, observed, rows }) =>
    `said ${wholePercent(predicted)}, was so in ${wholePercent(observed)} of ${plural(rows, "row")}`;
  const most = Math.max(...bins.map(({ rows }) => rows));
  return card("Calibration", "Near the diagonal, probabilities mean what they say. Larger dots have more rows.",
    plot(`Calibration: ${bins.map(say).join("; ")}.`,
      shareAxis(positive === null ? "Highest probability" : `Probability of “${positive}”`),
      shareAxis("How often it was so"),
      (x, y) => [
        svg("line.guide", { x1: x(0), y1: y(0), x2: x(1), y2: y(1) }),
        line(bins.map((bin) => [x(bin.predicted), y(bin.observed)]), colour(0)),
        bins.map((bin) => dot(x(bin.predicted), y(bin.observed), colour(0), 3 + 5 * Math.sqrt(bin.rows / most), say(bin))),
      ], 280));
}

export function lossCard({ algorithm, loss_curve: losses, converged }) {
  if (algorithm !== "softmax" || losses.length < 2) return null;
  const highest = losses.reduce((a, b) => Math.max(a, b));
  const summary = `It went from ${roughly(losses[0])} to ${roughly(losses.at(-1))}, and ${converged ? "converged" : "did not converge"}.`;
  return card("Training loss", summary,
    plot(`The loss at each step. ${summary}`,
      linear("Step", 0, losses.length - 1, count, 1), linear("Loss", 0, highest * 1.05),
      (x, y) => line(losses.map((loss, step) => [x(step), y(loss)]), colour(0)), 280));
}
