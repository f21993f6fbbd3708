// The report's curves: calibration and loss.

import { colour, dot, line, linear, plot, shareAxis } from "../charts.js";
import { svg } from "../dom.js";
import { count, plural, roughly, wholePercent } from "../format.js";
import { card } from "../widgets.js";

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
