// The training options that most tables can do without, in folds.

import { h } from "../dom.js";
import { card } from "../widgets.js";
import { optionField, optionsIn } from "./controls.js";

const COSTS = ["costs.false_negative", "costs.false_positive"];
const THRESHOLD_RULES = [["threshold"], ["min_recall"], ["min_precision"], COSTS];
const FOLDS = [
  ["Algorithm and search", ["algorithm", "basis", "scaling", "embedding", "tune", "tune_seconds", "class_weight", "params", "seed", "time_limit"]],
  ["Scoring, groups and time", ["metric", "min_score", "holdout", "group", "time", "window", "key", "day_first", "test_size"]],
  ["Weights, segments and constraints", ["segments", "increasing", "decreasing", "weight"]],
  ["Saying when it is unsure", ["target_accuracy"]],
  ["Threshold, for two classes", ["positive", ...THRESHOLD_RULES.flat()]],
];

/** `given` has the values to start from. `values()` gives every option as the text of a form field. */
export function settingsCard(given, columns, datasets) {
  const columnNames = columns.map(({ name }) => name);
  // The types are unknown where the table is no longer stored.
  const numbers = columns.filter(({ type, problem }) => type !== "category" || problem).map(({ name }) => name);
  const among = (none, names) => ({ choices: [["", none], ...names.map((name) => [name, name])] });
  const changes = {
    group: among("None", columnNames),
    time: among("None", columnNames),
    key: among("None", columnNames),
    weight: among("None", numbers),
    segments: { columns: columnNames },
    increasing: { columns: numbers },
    decreasing: { columns: numbers },
    holdout: among("The rows that are new", datasets.map(({ name }) => name)),
  };
  const valueOf = (name) => name.split(".").reduce((value, key) => value?.[key], given);
  const element = card("More options", null, FOLDS.map(([title, names]) =>
    h("details", h("summary", title), h("div.fields.wide", names.map((name) => optionField(name, valueOf(name), changes[name]))))));

  // A threshold is set in one way, so the latest wins.
  element.addEventListener("input", ({ target }) => {
    const others = THRESHOLD_RULES.filter((names) => !names.includes(target.name));
    if (others.length < THRESHOLD_RULES.length) for (const name of others.flat()) element.querySelector(`[name="${name}"]`).value = "";
  });

  function values() {
    const options = optionsIn(element);
    const costs = COSTS.filter((name) => options[name]).map((name) => [name.split(".")[1], Number(options[name])]);
    for (const name of COSTS) delete options[name];
    return { ...options, costs: costs.length ? JSON.stringify(Object.fromEntries(costs)) : "" };
  }

  return { element, values };
}
