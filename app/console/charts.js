// Bars and plots. A plot is drawn at its real size, so its text stays readable on a phone.

import { fill, h, svg } from "./dom.js";
import { number, shorten, signed, wholePercent } from "./format.js";

const PALETTE_SIZE = 30;
const GOLDEN_ANGLE = 137.5;
const CHARACTER_WIDTH = 7;

export const colour = (index) =>
  index < PALETTE_SIZE ? `var(--series-${index})` : `oklch(0.65 0.14 ${index * GOLDEN_ANGLE})`;

export const legend = (entries) =>
  h("ul.legend", entries.map(([text, tint]) => h("li", { style: { "--tint": tint } }, text)));

export const meter = (share, tint = colour(0)) =>
  h("span.meter", { "aria-hidden": "true" },
    h("span", { style: { width: `${100 * Math.min(1, Math.max(0, share))}%`, "--tint": tint } }));

/** Each row is `{label, share, text, tint}`. */
export const bars = (rows) =>
  h("ul.bars", rows.map(({ label, share, text, tint }) =>
    h("li", h("span", label), meter(share, tint), h("span.number", text))));

/** Bars that go right of zero in `tint`, or left in grey. Each row is `{label, effect}`. */
export function effectBars(rows, tint) {
  const effects = rows.map(({ effect }) => effect);
  const [low, high] = [Math.min(0, ...effects), Math.max(0, ...effects)];
  const share = (length) => `${(100 * length) / (high - low || 1)}%`;
  const bar = (effect) =>
    h("span", { style: { "margin-left": share(Math.min(effect, 0) - low), width: share(Math.abs(effect)), "--tint": effect < 0 ? "var(--neutral)" : tint } });
  return h("ul.bars", rows.map(({ label, effect }) =>
    h("li", h("span", label),
      h("span.meter.signed", { "aria-hidden": "true", style: { "--zero": share(-low) } }, bar(effect)),
      h("span.number", signed(effect)))));
}

/** An axis from `low` to `high`, with ticks at round numbers. */
export function linear(title, low, high, format = number, smallestStep = 0) {
  if (high <= low) high = low + (Math.abs(low) || 1);
  const rough = (high - low) / 6;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(smallestStep, power * [1, 2, 5, 10].find((m) => m * power >= rough * 0.999));
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step + 1e-9) - first + 1;
  const values = Array.from({ length }, (_, index) => (first + index) * step || 0);
  return { title, low, high, ticks: values.map((value) => [value, format(value)]) };
}

export const shareAxis = (title) => linear(title, 0, 1, wholePercent);

/** `marks(x, y)` draws the data, given each axis's function from a value to a pixel. */
export function plot(description, across, up, marks, leastHeight) {
  const box = h("div.plot", { role: "img", "aria-label": description, style: { "min-height": `${leastHeight}px` } });
  new ResizeObserver(([{ contentRect: { width, height } }]) => {
    if (width) fill(box, draw(across, up, marks, width, height));
  }).observe(box);
  return box;
}

function draw(across, up, marks, width, height) {
  const upTicks = up.ticks.map(([value, text]) => [value, shorten(text, 12)]);
  const left = 30 + CHARACTER_WIDTH * Math.max(...upTicks.map(([, text]) => text.length));
  const [right, top, bottom] = [width - 18, 8, height - 42];
  const scale = ({ low, high }, from, to) => (value) => from + ((value - low) / (high - low)) * (to - from);
  const [x, y] = [scale(across, left, right), scale(up, bottom, top)];
  const fitting = (pixels) => Math.max(3, Math.floor(pixels / CHARACTER_WIDTH));
  return svg("svg", { width, height },
    upTicks.map(([value, text]) => [
      svg("line.gridline", { x1: left, x2: right, y1: y(value), y2: y(value) }),
      svg("text.end", { x: left - 7, y: y(value) + 4 }, text),
    ]),
    across.ticks.map(([value, text]) =>
      svg("text", { x: x(value), y: bottom + 17 },
        shorten(text, fitting((right - left) / (across.ticks.length - 0.5))))),
    svg("text.title", { x: (left + right) / 2, y: height - 5 }, shorten(across.title, fitting(right - left))),
    svg("text.title", { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)` },
      shorten(up.title, fitting(bottom - top))),
    marks(x, y));
}

export const line = (points, tint) =>
  svg("polyline.series", { points: points.join(" "), style: { "--tint": tint } });

export const dot = (cx, cy, tint, r = 3.5, title = null) =>
  svg("circle.dot", { cx, cy, r, style: { "--tint": tint } }, title && svg("title", title));
