// Values as people read them. The locale is that of the words around them.

const formatter = (options) => {
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (value === null || value === undefined ? "–" : format(value));
};
const plain = formatter({ maximumSignificantDigits: 7, useGrouping: "min2" });

export const count = formatter({});
export const percent = formatter({ style: "percent", minimumFractionDigits: 1 });
export const wholePercent = formatter({ style: "percent" });
export const score = formatter({ minimumFractionDigits: 3, signDisplay: "negative" });
export const number = (value) =>
  value && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e7) ? Number(value.toPrecision(7)).toExponential() : plain(value);
export const signed = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2, signDisplay: "exceptZero" });
export const roughly = (value) => number(Number(value.toPrecision(3)));

export const plural = (n, noun, nouns = `${noun}s`) => `${count(n)} ${n === 1 ? noun : nouns}`;
export const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const when = (time) =>
  new Date(time).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });

export const day = (time) => new Date(time).toLocaleString("en", { month: "short", day: "numeric" });

export function duration(from, to) {
  const seconds = Math.max(0, (new Date(to ?? Date.now()) - new Date(from)) / 1000);
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

export const ALGORITHMS = { softmax: "Softmax", svm: "SVM" };
const BASES = { rules: "rules", ramps: "ramps" };
export const BASIS_MEANINGS = {
  none: "The columns as they are",
  rules: "Curves, steps and interactions learned from the columns",
  ramps: "Columns as ramps, weighted by their use",
};
export const METRICS = {
  accuracy: "Accuracy",
  balanced_accuracy: "Balanced accuracy",
  f1: "F1",
  roc_auc: "ROC AUC",
  log_loss: "Log loss",
};

export const metric = (name, value) => (name.endsWith("accuracy") ? percent : score)(value);

export const range = (name, [low, high]) => `${metric(name, low)} to ${metric(name, high)}`;

/** The metric that training was asked for. Older versions do not say, and accuracy was the default. */
export const namedMetric = ({ origin, metric: name }) => origin?.metric ?? (name === "accuracy" ? null : name);

/** An algorithm and its basis, for a version, a blend's member or a leaderboard entry. */
export const method = ({ algorithm, basis }) => ALGORITHMS[algorithm] + (basis === "none" ? "" : ` on ${BASES[basis]}`);

export const methods = (version) => (version.blend.length ? version.blend : [version]).map(method).join(" + ");

export const setting = (value) =>
  typeof value === "number" ? roughly(value) : typeof value === "string" ? value : JSON.stringify(value);

/** The few parameters that tell two fits apart. */
export function recipe({ algorithm, params }) {
  const names = algorithm === "svm" ? ["kernel", "loss", "C", "gamma"] : ["C"];
  const given = names.filter((name) => (params[name] ?? null) !== null);
  return given.map((name) => `${name} ${setting(params[name])}`).join(", ") || "defaults";
}
