// The settings that the search tried.

import { h } from "../dom.js";
import { ALGORITHMS, count, metric, METRICS, recipe, setting } from "../format.js";
import { card, scroller, table } from "../widgets.js";

export function tuningCard({ leaderboard, metric: name }) {
  if (!leaderboard.length) return null;
  const scores = leaderboard.map(({ score }) => score).filter((score) => score !== null);
  const [low, high] = [Math.min(...scores), Math.max(...scores)];
  const [winner] = leaderboard;

  function cell(entry) {
    if (!entry) return h("td.untried");
    const place = (entry.score - low) / (high - low || 1);
    const merit = entry.score === null ? 0 : name === "log_loss" ? 1 - place : place;
    const title = [`Fitted on ${count(entry.rows)} rows`, entry.note].filter(Boolean).join("; ");
    const kind = entry === winner ? ".winner" : entry.rows < winner.rows ? ".early" : "";
    // Cubed, since the scores that matter crowd near the best.
    return h(`td.hit${kind}`, { title, style: { "--share": merit ** 3 } }, metric(name, entry.score));
  }

  const rowOf = ({ algorithm, params }) =>
    algorithm === "svm" && params.gamma !== undefined ? `SVM, γ ${setting(params.gamma)}` : ALGORITHMS[algorithm];
  const columnOf = ({ params }) => params.C ?? null;
  const gamma = ({ algorithm, params }) => (algorithm === "svm" ? Number(params.gamma) || 0 : -1);
  const rows = new Set(leaderboard.toSorted((a, b) => gamma(a) - gamma(b)).map(rowOf));
  const columns = [...new Set(leaderboard.map(columnOf))].sort((a, b) => a - b);
  const find = (row, column) => leaderboard.find((entry) => rowOf(entry) === row && columnOf(entry) === column);

  return card("Tuning",
    `${METRICS[name]} of each setting tried, with the winner outlined. Scores in italics are from smaller samples. ` +
      "The best are optimistic, so quote the score at the top.",
    scroller("Tuning grid",
      h("table.heat",
        h("thead", h("tr", h("td"), columns.map((C) => h("th", { scope: "col" }, C === null ? "Default" : `C ${setting(C)}`)))),
        h("tbody", [...rows].map((row) =>
          h("tr", h("th.unbroken", { scope: "row" }, row), columns.map((column) => cell(find(row, column)))))))),
    h("details", h("summary", `All ${leaderboard.length} candidates, the winner first`),
      table("Candidates", ["Algorithm", "Settings", "#Score", "#Rows", "Note"],
        leaderboard.map((entry) =>
          [ALGORITHMS[entry.algorithm], recipe(entry), metric(name, entry.score), count(entry.rows), entry.note]))));
}
