// Recent input beside the training data, one feature at a time.

import { get, modelPath } from "../api.js";
import { colour, legend } from "../charts.js";
import { h } from "../dom.js";
import { capital, plural, score, wholePercent } from "../format.js";
import { select } from "../forms/controls.js";
import { go, link, refresh } from "../route.js";
import { badge, empty, table } from "../widgets.js";

const WINDOWS = [[15, "Last 15 minutes"], [60, "Last hour"], [360, "Last 6 hours"], [1440, "Last day"]];
const VERDICTS = { ok: ["No drift", "good"], drift: ["Drift", "bad"], insufficient_data: ["Too early to tell", "warn"] };
const MOST_FEATURES = 60;
const MOST_BIN_NAMES = 4;
const [TRAINING, RECENT] = ["var(--neutral)", colour(0)];

export async function driftTab({ version: { name, version }, query, signal }) {
  const minutes = query.minutes ?? 60;
  const report = await get(`${modelPath(name)}/drift`, { query: { version, minutes }, signal });
  const period = select(WINDOWS, minutes, {
    id: "period",
    "aria-label": "Period",
    onchange: () => go(link(`models/${name}/drift`, { ...query, minutes: period.value })),
  });
  const controls = h("div.row.apart",
    legend(report.rows ? [["Training", TRAINING], [`Recent: ${plural(report.rows, "row")}`, RECENT]] : []),
    h("div.row", period, h("button", { id: "refresh", onclick: refresh }, "Refresh")));
  if (!report.rows) {
    const href = link(`models/${name}/try`, { version: query.version });
    const advice = "Once this version has answered some rows, this page shows whether they look like its training data.";
    return [controls, empty("No requests in this period", advice, h("a.button.primary", { href }, "Predict for a file"))];
  }
  const [verdict, tone] = VERDICTS[report.status];
  // Where only the latest batch has moved, the whole period's bars would not show it.
  const shown = (whole, batch) => (whole.drifted && batch?.drifted && batch.psi > whole.psi ? { ...batch, isBatch: true } : whole);
  const batch = report.latest_batch;
  const features = report.features.map((each, index) => shown(each, batch?.features[index])).toSorted((a, b) => b.drifted - a.drifted || b.psi - a.psi);
  const judged = report.status !== "insufficient_data";
  return [
    h(`p.notice.${tone}`, h("strong", verdict), `${capital(report.message)}.`),
    controls,
    h("div.tiles",
      tile({ ...shown(report.predictions, batch?.predictions), name: "Predicted class" }, judged),
      features.slice(0, MOST_FEATURES).map((feature) => tile(feature, judged))),
    features.length > MOST_FEATURES &&
      h("p.muted", `These are the ${MOST_FEATURES} that moved most, of ${plural(features.length, "feature")}.`),
  ];
}

function shares(counts) {
  const total = counts.reduce((sum, value) => sum + value, 0) || 1;
  return counts.map((value) => value / total);
}

function tile({ name, drifted, psi, bins, training, recent, isBatch }, judged) {
  const [before, after] = [shares(training), shares(recent)];
  const rows = bins.map((bin, index) => [bin, before[index], after[index]]).filter(([, a, b]) => a || b);
  const tallest = Math.max(...before, ...after);
  const column = (share, tint) => h("span", { style: { height: `${(100 * share) / tallest}%`, "--tint": tint } });
  const names = rows.map(([bin]) => bin);
  const last = names.slice(names.at(-1) === "(missing)" ? -2 : -1).join(", ");
  const ends = names.length > MOST_BIN_NAMES ? [names[0], last] : names;
  return h("section.card", { "aria-label": name },
    h("div.row.apart", h("h2", name), judged && (drifted ? badge("Drifted", "bad") : badge("Steady", "good"))),
    isBatch && h("small.muted", "The latest batch alone"),
    h("div", { "aria-hidden": "true" },
      h("div.histogram", rows.map(([bin, a, b]) =>
        h("div", { title: `${bin}: ${wholePercent(a)} in training, ${wholePercent(b)} now` }, column(a, TRAINING), column(b, RECENT)))),
      h(ends === names ? "div.bin-names" : "div.bin-names.ends", ends.map((bin) => h("small.muted", bin)))),
    h("details", h("summary", `Shift (PSI) ${score(psi)}`),
      table(`Shares of ${name}`, ["Values", "#Training", "#Recent"],
        rows.map(([bin, a, b]) => [bin, wholePercent(a), wholePercent(b)]))));
}
