// The parts that pages are made of.

import { fill, h } from "./dom.js";
import { count, plural } from "./format.js";
import { here, link } from "./route.js";

// The share of a column's width at which it counts as seen.
const IN_SIGHT = 0.9;

export const heading = (title, lead, ...actions) =>
  h("div.heading", h("div", h("h1", title), lead && h("p.muted", lead)), h("div.row", actions));

export const card = (title, lead, ...content) =>
  h("section.card", { "aria-label": title }, h("header", h("h2", title), lead && h("p.muted", lead)), content);

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const loading = (text) => h("p.loading", { role: "status" }, text);

export const empty = (title, advice, ...actions) =>
  h("div.card.empty", h("h2", title), advice && h("p.muted", advice), h("div.row", actions));

export const stat = (label, value, note) =>
  h("div.stat", h("span.muted", label), h("strong", value), note && h("small.muted", note));

export const facts = (pairs) =>
  h("dl.facts", pairs.filter(Boolean).map(([term, value]) => h("div", h("dt", term), h("dd", value))));

/** Its style takes it out of sight after a while. */
export const toast = (text) => fill(document.querySelector("#toast"), h("p", text));

/** A row's name that may be long. It breaks anywhere, and on a phone has a line to itself. */
export const longName = (name) => h("span.long-name", String(name));

const kindOf = (title) => (title.startsWith("#") ? ".number" : "");

/** Each row's first cell heads it. A column whose title starts with # holds numbers. */
export const table = (label, columns, rows) =>
  scroller(label,
    h("table", { style: { "--figures": columns.length - 1 } },
      h("thead", h("tr", columns.map((title) => h(`th${kindOf(title)}`, { scope: "col" }, title.replace(/^#/, ""))))),
      h("tbody", rows.map((cells) => tableRow(columns, cells)))));

export const tableRow = (columns, cells) =>
  h("tr", cells.map((content, index) => (index ? h(`td${kindOf(columns[index])}`, content) : h("th", { scope: "row" }, content))));

/** A table that may not fit. If it does not, a line above it says what is out of sight. */
export function scroller(label, content) {
  const box = h("div.scroller", { role: "group", "aria-label": label, tabindex: 0 }, content);
  const cue = h("small.cue", { "aria-hidden": "true" });
  const heads = [...content.querySelectorAll("thead th")];
  const observer = new IntersectionObserver(() => {
    const { left, right } = box.getBoundingClientRect();
    const shown = heads.map((head) => head.getBoundingClientRect()).filter(({ width }) => width);
    const cutOff = (overhang) => shown.filter((head) => overhang(head) > (1 - IN_SIGHT) * head.width).length;
    const [before, after] = [cutOff((head) => left - head.left), cutOff((head) => head.right - right)];
    cue.textContent = [
      box.scrollHeight > box.clientHeight + 1 && `${plural(content.tBodies[0].rows.length, "row")} ↓`,
      after ? `${plural(after, "more column")} →` : before && `← ${plural(before, "more column")}`,
    ].filter(Boolean).join(" · ");
  }, { root: box, rootMargin: "100000px 0px", threshold: IN_SIGHT });
  for (const head of heads) observer.observe(head);
  return h("div.scrolling", cue, box);
}

export function pager({ total, limit, offset }, [before, after] = ["Previous", "Next"]) {
  if (total <= limit && !offset) return null;
  const { parts, query } = here();
  const to = (start, text) =>
    h("a.button.small", { href: link(parts.join("/"), { ...query, offset: start }) }, text);
  return h("nav.row.end", { "aria-label": "Pages" },
    h("span.muted", `${count(Math.min(offset + 1, total))}–${count(Math.min(offset + limit, total))} of ${count(total)}`),
    offset > 0 && to(Math.max(0, offset - limit), before),
    offset + limit < total && to(offset + limit, after));
}
