// The score for each value of the columns that were named as segments.

import { h } from "../dom.js";
import { count, metric, METRICS, percent, range } from "../format.js";
import { card, longName, table } from "../widgets.js";

const RATES = {
  error_rate: "Errors",
  positive_rate: "Flagged",
  false_positive_rate: "False alarms",
  false_negative_rate: "Missed",
};

export const segmentCards = (segments, positive) => segments.map((segment) => segmentCard(segment, positive));

function segmentCard({ column, metric: name, values }, positive) {
  // Beside accuracy, the rate of errors would say the same again.
  const isNews = (rate) => values.some((each) => each[rate] !== null) && !(rate === "error_rate" && name === "accuracy");
  const rates = Object.keys(RATES).filter(isNews);
  const rows = values.map((each) => {
    const figure = (key, text) => (each.differs.includes(key) ? h("strong.caution", `${text}*`) : text);
    return [
      longName(each.value ?? "(empty)"),
      count(each.rows),
      [figure("score", metric(name, each.score)), each.interval && h("small.muted", range(name, each.interval))],
      ...rates.map((rate) => figure(rate, percent(each[rate]))),
    ];
  });
  const lead = values.some(({ differs }) => differs.length)
    ? "A figure with a star differs from that of the other rows by more than chance."
    : "No value differs from the other rows by more than chance.";
  return card(`By ${column}`, lead,
    table(`Scores by ${column}`, ["Value", "#Rows", `#${METRICS[name]}`, ...rates.map((rate) => `#${RATES[rate]}`)], rows),
    rates.length > 1 &&
      h("small.muted", `Flagged: the rows predicted “${positive}”. False alarms are a share of the other class's rows, and misses of those of “${positive}”.`));
}
