// What each threshold would do, and the way to use one.

import { action } from "../actions.js";
import { colour, dot, legend, line, linear, plot, shareAxis } from "../charts.js";
import { fill, h, svg } from "../dom.js";
import { percent } from "../format.js";
import { field } from "../forms/controls.js";
import { useCut } from "../releases.js";
import { card, stat } from "../widgets.js";

export function thresholdCard(model, version) {
  const { positive, threshold, metrics: { thresholds: points } } = version;
  if (!points.length) return null;
  const slider = h("input", {
    type: "range",
    min: points[0].threshold,
    max: points.at(-1).threshold,
    step: 0.01,
    value: threshold ?? 0.5,
    oninput: () => show(),
  });
  const [readout, failure, marker] = [h("div.stats.three"), h("div"), svg("g")];
  // Where no row is flagged there is no precision, though the API writes it as 0.
  const flagging = points.filter(({ precision, recall }) => precision || recall);
  let place = () => {};

  function show() {
    const distance = (point) => Math.abs(point.threshold - slider.valueAsNumber);
    const point = points.reduce((best, next) => (distance(next) < distance(best) ? next : best));
    const precision = percent(flagging.includes(point) ? point.precision : null);
    fill(readout, stat("Threshold", point.threshold.toFixed(2)), stat("Precision", precision), stat("Recall", percent(point.recall)));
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
  const use = () => useCut(model, version, { threshold: slider.valueAsNumber }, { title: `Use the threshold ${slider.value}?`, change: "with another threshold" });
  return card("Threshold", `A lower threshold finds more rows of “${positive}”, and raises more false alarms.`,
    readout, chart, legend([["Precision", colour(0)], ["Recall", colour(1)]]),
    field(`Predict “${positive}” from this probability`, slider),
    h("div.row", h("button", { onclick: action(failure, use) }, "Use this threshold")),
    failure);
}
