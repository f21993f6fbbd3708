// The second step of training: the target, the columns and the options.

import { get, modelPath, post, versionPath } from "../api.js";
import { h } from "../dom.js";
import { capital, count, METRICS, namedMetric } from "../format.js";
import { go, link } from "../route.js";
import { action, badge, card, field, select, table } from "../widgets.js";

// A wider table's other columns are left to the service's judgement.
const MOST_COLUMNS = 500;
const ALGORITHM_CHOICES = [["auto", "Try both, keep the better or blend"], ["softmax", "Softmax regression"], ["svm", "Support vector machine"]];
const BASIS_CHOICES = [
  ["", "Let the search choose"],
  ["none", "The columns as they are"],
  ["rules", "Curves, steps, interactions (softmax)"],
  ["ramps", "Weighted ramps (SVM)"],
];
const RELEASE_CHOICES = [["", "Unless its columns or classes change"], [true, "Always"], [false, "No, I will promote it"]];

export async function trainingForm(dataset, modelName, signal) {
  const previous = modelName ? await versionToFollow(modelName, signal) : null;
  const origin = previous?.origin ?? {};
  const names = dataset.columns.map((column) => column.name);
  const suggested = names.includes(origin.target) ? origin.target : dataset.target;
  const likely = new Set([suggested, ...dataset.target_candidates]);
  const option = (name) => h("option", { value: name, selected: name === suggested }, name);
  const target = h("select", { required: true, onchange: () => markTarget() },
    h("option", { value: "" }, "Choose a column…"),
    h("optgroup", { label: "Likely" }, names.filter((name) => likely.has(name)).map(option)),
    h("optgroup", { label: "Others" }, names.filter((name) => !likely.has(name)).map(option)));
  const columns = dataset.columns.slice(0, MOST_COLUMNS).map((column) => columnRow(column, previous));
  const markTarget = () => columns.forEach((row) => row.markTarget(row.name === target.value));
  markTarget();

  const name = h("input", {
    required: true,
    value: modelName ?? dataset.name,
    pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}",
    title: "Up to 64 letters, digits, dots, dashes and underscores",
  });
  const algorithm = select(ALGORITHM_CHOICES, origin.algorithm);
  const basis = select(BASIS_CHOICES);
  const inherited = previous && namedMetric(previous);
  const metric = select([["", "Default"], ...Object.entries(METRICS)], inherited);
  const metricHint = inherited
    ? `Default: what ${modelName} was last judged by.`
    : "Default: search by log loss, and report accuracy.";
  const weight = select([["", "Every row counts the same"], ["balanced", "Every class counts the same"]], previous?.params.class_weight);
  const seconds = h("input", { type: "number", min: 0, step: "any", value: 20, required: true });
  const promote = select(RELEASE_CHOICES);

  function request() {
    const lists = { ignore: [], keep: [], categorical: [], numeric: [], text: [], dates: [] };
    for (const row of columns) {
      if (row.name !== target.value) for (const list of row.lists()) lists[list].push(row.name);
    }
    // A target that was declared to be categories stays so.
    if (origin.categorical?.includes(target.value) || asClasses.checked) lists.categorical.push(target.value);
    return {
      dataset: dataset.name,
      revision: dataset.revision,
      name: name.value,
      target: target.value,
      ...lists,
      algorithm: algorithm.value,
      basis: basis.value || undefined,
      metric: metric.value || undefined,
      class_weight: weight.value || null,
      tune: seconds.valueAsNumber > 0,
      tune_seconds: seconds.valueAsNumber || undefined,
      promote: promote.value ? promote.value === "true" : null,
      wait: 0,
    };
  }

  const asClasses = h("input", { type: "checkbox" });
  const failure = h("div");
  const onsubmit = action(failure, async () => go(link(`jobs/${(await post("train", request())).id}`, { then: "report" })));
  return h("form.stack", { onsubmit },
    card("What to predict", null,
      h("div.fields.wide",
        field("Target column", target, "The model learns to tell its values apart."),
        field("Model name", name, "A name that exists gets a new version.")),
      h("details", h("summary", "More options"),
        h("div.stack",
          h("div.fields.wide",
            field("Algorithm", algorithm),
            field("Basis", basis, "What the algorithm sees of the columns."),
            field("Judge by", metric, metricHint),
            field("Rare classes", weight),
            field("Seconds to search for settings", seconds, "0 fits the defaults."),
            field("Put in service", promote)),
          h("label.check", asClasses, "The target's numbers are codes for classes, however many there are")))),
    card("Columns",
      names.length > MOST_COLUMNS
        ? `The first ${MOST_COLUMNS} of ${count(names.length)}. The others are used as they were read.`
        : "This is how each was read. Correct any that is wrong.",
      table("Columns", ["Column", "Use as", "#Gaps", "#Values", "Examples"], columns.map((row) => row.cells))),
    failure,
    h("div.row.end.dock", h("button.primary", "Train")));
}

async function versionToFollow(name, signal) {
  const { live_version, versions } = await get(modelPath(name), { query: { limit: 1 }, signal });
  return live_version ? get(versionPath({ name, version: live_version }), { signal }) : versions[0];
}

const OPTION_FOR = { number: "numeric", category: "categorical", text: "text", date: "dates", out: "ignore" };

/** What /train does with a column unless it is told otherwise, and the options that make it so. */
function defaultUse(column, previous) {
  const { name, left_out, problem, role } = column;
  const named = ["ignore", "keep", "categorical", "numeric", "text", "dates"].filter((list) => previous?.origin?.[list]?.includes(name));
  const feature = previous?.features.find((each) => each.name === name);
  if (feature) return { use: feature.kind, named };
  if (["text", "date"].includes(role) && !named.length) return { use: role, named };
  if (previous?.ignored.some((each) => each.name === name)) return { use: "out", named };
  if (left_out) return { use: "out", named: [] };
  if (problem) return { use: "out", named: ["ignore"] };
  return { use: column.type === "number" ? "number" : "category", named: [] };
}

function columnRow(column, previous) {
  const { name, left_out, problem, role } = column;
  const initial = defaultUse(column, previous);
  const hasNumbers = initial.use === "number" || column.type === "number" || column.mixed || ["code", "tick_box"].includes(role);
  const uses = [["number", "Number"], ["category", "Category"], ["text", "Text"], ["date", "Date"], ["out", "Leave out"]];
  const use = select(uses.slice(hasNumbers ? 0 : 1), initial.use, { "aria-label": `Use ${name} as` });
  const mark = badge("Target", "accent");
  const isObvious = ["number", "category"].includes(role) && !column.mixed && !column.may_be_code;
  const reason = problem ?? (left_out ? `Left out by default: ${left_out}` : !isObvious && column.reason);
  return {
    name,
    cells: [
      [name, reason && h(problem ? "small.caution" : "small.muted", capital(reason))],
      [use, mark],
      column.missing ? count(column.missing) : h("span.muted", "0"),
      count(column.distinct),
      h("span.examples.muted", column.examples.join(", ")),
    ],
    markTarget(isTarget) {
      use.hidden = isTarget;
      mark.hidden = !isTarget;
    },
    /** The options of /train that must name this column. */
    lists: () => (use.value === initial.use ? initial.named : [OPTION_FOR[use.value]]),
  };
}
