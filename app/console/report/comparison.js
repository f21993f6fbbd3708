// The verdict on one version against another.

import { h } from "../dom.js";
import { metric, METRICS, plural, range } from "../format.js";
import { stat } from "../widgets.js";

const VERDICTS = { better: ["is better than", "good"], worse: ["is worse than", "bad"], undecided: ["is not clearly better or worse than", "plain"] };

/** `judged` must be named, since an object lists numeric keys by size and not as they were sent. */
export function comparison({ metric: name, scores, difference, interval, rows, verdict, method }, judged) {
  const other = Object.keys(scores).find((version) => version !== String(judged));
  const [words, tone] = VERDICTS[verdict];
  const compared = rows && !/\d/.test(method) ? `${method}, ${plural(rows, "row")}` : method;
  return [
    h(`p.notice.${tone}`, h("strong", `Version ${judged} ${words} version ${other}`), `${METRICS[name]}, on ${compared}.`),
    h("div.stats.three",
      stat(`Version ${judged}`, metric(name, scores[judged])),
      stat(`Version ${other}`, metric(name, scores[other])),
      stat("Difference", (difference > 0 ? "+" : "") + metric(name, difference))),
    h("small.muted", `The 95% interval of the difference is ${range(name, interval)}.`),
  ];
}
