// The scores of a validation or an evaluation, each with its interval.

import { bars, colour } from "../charts.js";
import { h } from "../dom.js";
import { count, metric, METRICS, percent, range } from "../format.js";
import { stat } from "../widgets.js";

export function scoreCard(metrics, whichRows) {
  const bar = (label, share, tint) => ({ label, share, tint, text: percent(share) });
  const others = Object.entries(METRICS).filter(([name]) => name !== "accuracy" && metrics[name] !== null);
  const interval = (name) => metrics.intervals[name] && range(name, metrics.intervals[name]);
  return h("section.card.score", { "aria-label": "Score" },
    h("div.stack",
      h("p", h("strong.figure.large", percent(metrics.accuracy)), h("span.muted", ` right on ${whichRows}`)),
      interval("accuracy") && h("p", `The 95% interval is ${interval("accuracy")}.`),
      bars([
        bar("This model", metrics.accuracy, colour(0)),
        bar("Always the commonest class", metrics.baseline_accuracy, "var(--neutral)"),
      ]),
      h("small.muted", `${count(metrics.rows)} rows: ${metrics.method}.${metrics.weight ? ` They are weighted by ${metrics.weight}.` : ""}`)),
    h("div.stats", others.map(([name, title]) => stat(title, metric(name, metrics[name]), interval(name)))));
}
