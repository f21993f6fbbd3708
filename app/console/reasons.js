// The reasons for one prediction, as bars.

import { colour, effectBars } from "./charts.js";
import { h } from "./dom.js";
import { number, shorten, signed } from "./format.js";
import { optionField, optionsIn } from "./forms/controls.js";

export const MOST_REASONS = 8;

/** `values()` gives those of `explain_class` and `explain_sign` that are set. */
export function reasonOptions({ classes }) {
  const choices = [["", "The predicted class"], ...classes.map((label) => [String(label), String(label)])];
  const element = h("div.fields", optionField("explain_class", "", { choices }), optionField("explain_sign"));
  return { element, values: () => Object.fromEntries(Object.entries(optionsIn(element)).filter(([, value]) => value)) };
}

/** `sign` is the `explain_sign` that they were asked for with. */
export function reasons({ class: label, contributions, rest, exact }, classes, { advice = "", sign } = {}) {
  const valueOf = (value) => (value === null ? "empty" : typeof value === "number" ? number(value) : shorten(value, 40));
  const counted = contributions.filter(({ effect }) => signed(effect) !== signed(0));
  const rows = counted.flatMap(({ feature, value, effect, words = [] }) => [
    { label: [feature, h("span.muted", ` = ${valueOf(value)}`)], effect },
    ...words.map(({ word, effect }) => ({ label: h("span.word", `“${word}”`), effect })),
  ]);
  if (!sign && signed(rest) !== signed(0)) rows.push({ label: h("span.muted", "All the others"), effect: rest });
  const lead = rows.length
    ? `Bars to the right speak for “${label}”, compared with a typical row.${exact ? "" : " They are estimates."}`
    : sign ? `Nothing in this row speaks ${sign === "positive" ? "for" : "against"} “${label}”.` : `This is the typical row. ${advice}`;
  return h("section.stack", { "aria-label": "Reasons" },
    h("header", h("h3", "Reasons"), h("small.muted", lead)),
    rows.length > 0 && effectBars(rows, colour(classes.indexOf(label))));
}
