// Results by class.

import { h } from "../dom.js";
import { count, percent, score } from "../format.js";
import { card, longName, scroller, table } from "../widgets.js";

const LARGEST_MATRIX = 30;
const LARGEST_ROOMY_MATRIX = 10;
const MOST_MISTAKES = 15;
// In characters.
const [LONGEST_HEADING, LONGEST_SHORT_NAME] = [60, 5];

const longest = (classes) => Math.max(...classes.map((label) => String(label).length));

export function confusionCard({ classes, metrics: { confusion_matrix: matrix } }) {
  if (classes.length > LARGEST_MATRIX) return mistakesCard(classes, matrix);
  // Where the names would not fit above the columns, each class gets a number.
  const isNumbered = longest(classes) > 3 && longest(classes) * classes.length > LONGEST_HEADING;
  const row = (counts, actual) => {
    const total = counts.reduce((sum, value) => sum + value, 0) || 1;
    return h("tr",
      h("th", { scope: "row" }, h("span.row-name", { title: classes[actual] }, isNumbered && `${actual + 1}. `, String(classes[actual]))),
      counts.map((value, predicted) =>
        h(!value ? "td.muted" : predicted === actual ? "td.hit" : "td.miss",
          { style: { "--share": value / total } }, count(value))));
  };
  return card("Confusion matrix", "True classes go down, and predictions across.",
    scroller("Counts",
      h(`table.heat.confusion${classes.length > LARGEST_ROOMY_MATRIX ? ".dense" : ""}${isNumbered ? ".numbered" : ""}`, { style: { "--classes": classes.length } },
        h("thead", h("tr", h("td"), classes.map((label, index) => h("th", { scope: "col", title: label }, isNumbered ? index + 1 : String(label))))),
        h("tbody", matrix.map(row)))));
}

function mistakesCard(classes, matrix) {
  const mistakes = matrix
    .flatMap((counts, actual) =>
      counts.flatMap((rows, predicted) => (rows && actual !== predicted ? [{ actual, predicted, rows }] : [])))
    .sort((a, b) => b.rows - a.rows)
    .slice(0, MOST_MISTAKES);
  return card("Commonest mistakes", `A confusion matrix of ${count(classes.length)} classes would be too large to read.`,
    mistakes.length
      ? table("Mistakes", ["True class", "Mistaken for", "#Rows"],
          mistakes.map(({ actual, predicted, rows }) => [longName(classes[actual]), longName(classes[predicted]), count(rows)]))
      : h("p", "It made none."));
}

export function perClassCard({ classes, metrics }) {
  const rows = classes.map((label) => {
    const { precision, recall, f1, support } = metrics.per_class[label];
    return [longest(classes) > LONGEST_SHORT_NAME ? longName(label) : String(label), percent(precision), percent(recall), score(f1), count(support)];
  });
  return card("Each class", "Precision: how often that answer is right. Recall: how much of the class is found.",
    table("Scores by class", ["Class", "#Precision", "#Recall", "#F1", "#Rows"], rows));
}
