// A version's report: how good it is, where it errs, and how it came to be.

import { bars, colour } from "../charts.js";
import { h } from "../dom.js";
import { ALGORITHMS, BASIS_MEANINGS, count, metric, METRICS, percent, recipe, score, when, wholePercent } from "../format.js";
import { link } from "../route.js";
import { card, facts, stat, warnings } from "../widgets.js";
import { confusionCard, perClassCard } from "./classes.js";
import { calibrationCard, lossCard, thresholdCard } from "./curves.js";
import { regionsCard } from "./regions.js";
import { tuningCard } from "./tuning.js";

const MOST_IMPORTANT = 12;
const MOST_CLASSES_STACKED = 5;

export const reportTab = ({ version }) => [
  !version.live &&
    h("p.notice.plain", "This is not the live version. ",
      h("a", { href: link(`models/${version.name}/versions`) }, "Compare and promote")),
  scoreCard(version),
  warnings(version.warnings),
  h("div.columns",
    classCards(version),
    regionsCard(version),
    importanceCard(version),
    thresholdCard(version),
    calibrationCard(version),
    lossCard(version),
    originCard(version)),
  tuningCard(version),
];

function classCards(version) {
  const cards = [confusionCard(version), perClassCard(version)];
  return version.classes.length > MOST_CLASSES_STACKED ? cards : h("div.stack", cards);
}

function scoreCard({ metrics }) {
  const bar = (label, share, tint) => ({ label, share, tint, text: percent(share) });
  const others = Object.entries(METRICS).filter(([name]) => name !== "accuracy" && metrics[name] !== null);
  return h("section.card.score", { "aria-label": "Score" },
    h("div.stack",
      h("p", h("strong.figure.large", percent(metrics.accuracy)), h("span.muted", " right on rows it had not seen")),
      bars([
        bar("This model", metrics.accuracy, colour(0)),
        bar("Always the commonest class", metrics.baseline_accuracy, "var(--neutral)"),
      ]),
      h("small.muted", `${count(metrics.rows)} rows, by ${metrics.method}.`)),
    h("div.stats", others.map(([name, title]) => stat(title, metric(name, metrics[name])))));
}

function importanceCard({ importance, metric: name }) {
  if (!importance.length) return null;
  const largest = Math.max(importance[0].importance, Number.EPSILON);
  const rest = importance.length > MOST_IMPORTANT ? ` The top ${MOST_IMPORTANT} are shown.` : "";
  return card("Feature importance", `${METRICS[name]} gets this much worse when a column is shuffled.${rest}`,
    bars(importance.slice(0, MOST_IMPORTANT).map(({ feature, importance }) =>
      ({ label: feature, share: importance / largest, text: score(importance) }))));
}

function methodFacts(version) {
  const algorithm = (member) => `${ALGORITHMS[member.algorithm]}: ${recipe(member)}`;
  if (!version.blend.length) return [["Algorithm", algorithm(version)], ["Basis", BASIS_MEANINGS[version.basis]]];
  return version.blend.map((member) => [
    `${wholePercent(member.weight)} of the blend`,
    [algorithm(member), h("div.muted", BASIS_MEANINGS[member.basis])],
  ]);
}

function originCard(version) {
  const { origin, ignored } = version;
  return card("About this version", null,
    facts([
      ["Trained", when(version.created_at)],
      origin && ["Table", `${origin.dataset}, revision ${origin.revision}`],
      ...methodFacts(version),
      ["Scaling", version.scaling],
      ["Seed", version.seed],
      ["Left out", ignored.length
        ? ignored.map(({ name, reason }) => h("div", name, h("span.muted", ` – ${reason}`)))
        : "No column"],
    ]));
}
