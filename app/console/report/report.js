// A version's report: how good it is, where it errs, and how it came to be.

import { bars } from "../charts.js";
import { h } from "../dom.js";
import { ALGORITHMS, BASIS_MEANINGS, METRICS, recipe, roughly, score, when, wholePercent } from "../format.js";
import { warnings } from "../messages.js";
import { decision, inService, keptBack } from "../releases.js";
import { retraining } from "../remedies.js";
import { link } from "../route.js";
import { card, facts } from "../widgets.js";
import { confusionCard, perClassCard } from "./classes.js";
import { comparison } from "./comparison.js";
import { confidenceCard } from "./confidence.js";
import { calibrationCard, lossCard } from "./curves.js";
import { downloadsCard } from "./downloads.js";
import { effectsCard } from "./effects.js";
import { regionsCard } from "./regions.js";
import { scoreCard } from "./score.js";
import { segmentCards } from "./segments.js";
import { thresholdCard } from "./threshold.js";
import { tuningCard } from "./tuning.js";

const MOST_IMPORTANT = 12;
const MOST_WORD_LISTS = 8;
const MOST_CLASSES_BESIDE = 5;

const isRefused = ({ release }) => !release.live && release.reason !== "not_promoted";

export const reportTab = ({ model, version }) => [
  keptBack(version),
  !version.live &&
    h("p.notice.plain", `This is not the live version. ${inService(model)} `,
      h("a", { href: link(`models/${version.name}/versions`, { version: version.version }) }, "Compare and promote")),
  // An earlier Separatrix could keep a version back and still call it better.
  version.comparison && !(version.comparison.verdict === "better" && isRefused(version)) &&
    card("Against the version that was live", null, comparison(version.comparison, version.version)),
  scoreCard(version.metrics, "rows it had not seen"),
  // The reason to keep it back stands at the top.
  warnings(version.warnings.filter(({ code }) => code !== version.release.reason), retraining(version)),
  constraintsCard(version),
  segmentCards(version.metrics.segments, version.positive),
  h("div.columns",
    byClass(version.classes, confusionCard(version), perClassCard(version)),
    regionsCard(version),
    importanceCard(version),
    wordsCards(version),
    effectsCard(version),
    thresholdCard(model, version),
    confidenceCard(model, version),
    originCard(version)),
  downloadsCard(version),
  h("details", h("summary", "Calibration, and how the training went"),
    h("div.stack", h("div.columns", calibrationCard(version), lossCard(version)), tuningCard(version))),
];

/** Cards that grow with the classes. With many, they would stretch a card beside them. */
const byClass = (classes, ...cards) => h(classes.length > MOST_CLASSES_BESIDE ? "div.stack.whole-row" : "div.stack", cards);

function importanceCard({ importance, metric: name }) {
  if (importance.length < 2) return null;
  const largest = Math.max(importance[0].importance, Number.EPSILON);
  const rest = importance.length > MOST_IMPORTANT ? ` The top ${MOST_IMPORTANT} are shown.` : "";
  return card("Feature importance", `${METRICS[name]} gets this much worse when a column is shuffled.${rest}`,
    bars(importance.slice(0, MOST_IMPORTANT).map(({ feature, importance }) =>
      ({ label: feature, share: importance / largest, text: score(importance) }))));
}

const wordsCards = ({ main_words, classes }) => main_words.map(({ feature, words }) => {
  const lists = classes.map((label, index) => [String(label), words[index].join(", ") || "None"]);
  const rest = lists.splice(MOST_WORD_LISTS);
  return byClass(classes,
    card(`Main words of ${feature}`, "Those that speak most for each class.",
      facts(lists),
      rest.length > 0 && h("details", h("summary", `Show all ${classes.length} classes`), facts(rest))));
});

function constraintsCard({ origin: { increasing, decreasing }, positive }) {
  if (!increasing.length && !decreasing.length) return null;
  const fact = (verb, names) => names.length > 0 && [`Raising these never ${verb} it`, names.join(", ")];
  return card("Constraints", `What holds for the probability of “${positive}” in every row, outside the training range too.`,
    facts([fact("lowers", increasing), fact("raises", decreasing)]));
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
      [version.imported ? "Imported" : "Trained", when(version.created_at)],
      !keptBack(version) && ["When it was made", decision(version)],
      origin && ["Table", `${origin.dataset}, revision ${origin.revision}`],
      ...methodFacts(version),
      version.threshold !== null && ["Threshold", `${roughly(version.threshold)} for “${version.positive}”`],
      origin?.group && ["Group", origin.group],
      origin?.time && ["Time", origin.time],
      origin?.weight && ["Row weights", origin.weight],
      version.embedding && ["Text encoder", version.embedding.name],
      ["Scaling", version.scaling],
      ["Seed", version.seed],
      ["Left out", ignored.length
        ? ignored.map(({ name, reason }) => h("div", name, h("span.muted", ` – ${reason.replace(/^listed in \w+$/, "as chosen")}`)))
        : "No column"],
    ]));
}
