// The settings that the search tried.

import { h } from "../dom.js";
import { count, method, metric, METRICS, namedMetric, recipe, setting } from "../format.js";
import { card, scroller, table } from "../widgets.js";

export function tuningCard(version) {
  const { leaderboard, blend } = version;
  if (!leaderboard.length) return null;
  // Older versions, and models without probabilities, have no log loss to rank by.
  const byLogLoss = !namedMetric(version) && leaderboard.some(({ log_loss }) => log_loss !== null);
  const name = byLogLoss ? "log_loss" : version.metric;
  const valueOf = (entry) => (byLogLoss ? entry.log_loss : entry.score);
  const values = leaderboard.map(valueOf).filter((value) => value !== null);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const winners = leaderboard.slice(0, blend.length || 1);

  function cell(entry) {
    if (!entry) return h("td.untried");
    const value = valueOf(entry);
    const place = (value - low) / (high - low || 1);
    const merit = value === null ? 0 : name === "log_loss" ? 1 - place : place;
    const title = [`Fitted on ${count(entry.rows)} rows`, entry.note].filter(Boolean).join("; ");
    const kind = winners.includes(entry) ? ".winner" : entry.rows < winners[0].rows ? ".early" : "";
    // Cubed, since the scores that matter crowd near the best.
    return h(`td.hit${kind}`, { title, style: { "--share": merit ** 3 } }, metric(name, value));
  }

  const columns = [...new Set(leaderboard.map(({ params }) => params.C))].sort((a, b) => a - b);
  const outlined = blend.length ? "the blend's two members" : "the winner";
  const scored = byLogLoss ? [version.metric, name] : [name];
  return card("Tuning",
    `${METRICS[name]} of each setting tried, with ${outlined} outlined. Scores in italics are from smaller samples. ` +
      "The best are optimistic, so quote the score at the top.",
    scroller("Tuning grid",
      h("table.heat",
        h("thead", h("tr", h("td"), columns.map((C) => h("th", { scope: "col" }, `C ${setting(C)}`)))),
        h("tbody", gridRows(leaderboard).map(({ title, byC }) =>
          h("tr", h("th.unbroken", { scope: "row" }, title), columns.map((C) => cell(byC.get(C)))))))),
    h("details", h("summary", `All ${leaderboard.length} candidates, ${outlined} first`),
      table("Candidates", ["Algorithm", "Settings", ...scored.map((each) => `#${METRICS[each]}`), "#Rows", "Note"],
        leaderboard.map((entry) => [
          method(entry),
          recipe(entry),
          ...scored.map((each) => metric(each, each === name ? valueOf(entry) : entry.score)),
          count(entry.rows),
          entry.note,
        ]))));
}

/** A row for each algorithm, basis, kernel and gamma, with its entries by their C. */
function gridRows(leaderboard) {
  const family = (entry) => [method(entry), entry.params.kernel].filter(Boolean).join(", ");
  const gamma = ({ params }) => Number(params.gamma) || 0;
  const rows = [];
  for (const entry of leaderboard.toSorted((a, b) => family(a).localeCompare(family(b)) || gamma(a) - gamma(b))) {
    const { params } = entry;
    const title = family(entry) + (params.gamma === undefined ? "" : `, γ ${setting(params.gamma)}`);
    // A title has gamma rounded, so two entries can share both it and C.
    if (rows.at(-1)?.title !== title || rows.at(-1).byC.has(params.C)) rows.push({ title, byC: new Map() });
    rows.at(-1).byC.set(params.C, entry);
  }
  return rows;
}
