// The reasons for one prediction, as bars.

import { colour, effectBars } from "./charts.js";
import { h } from "./dom.js";
import { number, shorten, signed } from "./format.js";

export const MOST_REASONS = 8;

export function reasons({ class: label, contributions, rest, exact }, classes, advice = "") {
  const valueOf = (value) => (value === null ? "empty" : typeof value === "number" ? number(value) : shorten(value, 40));
  const counted = contributions.filter(({ effect }) => effect);
  const rows = counted.flatMap(({ feature, value, effect, words = [] }) => [
    { label: [feature, h("span.muted", ` = ${valueOf(value)}`)], effect },
    ...words.map(({ word, effect }) => ({ label: h("span.word", `“${word}”`), effect })),
  ]);
  if (signed(rest) !== signed(0)) rows.push({ label: h("span.muted", "All the others"), effect: rest });
  const lead = rows.length
    ? `Bars to the right speak for “${label}”, compared with a typical row.${exact ? "" : " They are estimates."}`
    : `This is the typical row. ${advice}`;
  return h("section.stack", { "aria-label": "Reasons" },
    h("header", h("h3", "Reasons"), h("small.muted", lead)),
    rows.length > 0 && effectBars(rows, colour(classes.indexOf(label))));
}
