// How a class's score changes with one feature, when every other is typical.

import { latest } from "../actions.js";
import { get, versionPath } from "../api.js";
import { colour, effectBars, line, linear, plot } from "../charts.js";
import { fill, h, svg } from "../dom.js";
import { isPlain } from "../features.js";
import { number, signed } from "../format.js";
import { field, select } from "../forms/controls.js";
import { keepDraft } from "../forms/drafts.js";
import { card, loading } from "../widgets.js";

export function effectsCard(version) {
  if (!version.features.some(isPlain)) return null;
  const content = h("div.stack.growing", loading("Drawing…"));
  latest(content, async (signal) => chooser(version, await get(`${versionPath(version)}/effects`, { signal })))();
  return card("Effect of a feature", "Above zero, a value speaks for the class. The other features are typical.", content);
}

function chooser(version, { classes, curves }) {
  if (!curves.length) return h("p.muted", "No feature has a curve.");
  const feature = select(curves.map(({ feature }) => [feature, feature]), null, { name: "feature" });
  const label = select(classes.map((label) => [label, label]), null, { name: "class" });
  const picture = h("div.stack.growing");

  function show() {
    const { values, effects } = curves[feature.selectedIndex];
    const chosen = effects[label.selectedIndex];
    const tint = colour(version.classes.indexOf(classes[label.selectedIndex]));
    fill(picture, typeof values[0] === "number"
      ? curve(feature.value, values, chosen, tint)
      : effectBars(values.map((value, index) => ({ label: value, effect: chosen[index] })), tint));
  }

  const controls = h("div.fields.pair", { oninput: show }, field("Feature", feature), field("Class", label));
  keepDraft(`effects/${version.name}`, controls);
  show();
  return [controls, picture];
}

function curve(name, values, effects, tint) {
  const [first, last] = [values[0], values.at(-1)];
  const description = `The effect of ${name} goes from ${signed(effects[0])} at ${number(first)} to ${signed(effects.at(-1))} at ${number(last)}.`;
  const [low, high] = [Math.min(0, ...effects), Math.max(0, ...effects)];
  const margin = (high - low) * 0.05;
  return plot(description, linear(name, first, last), linear("Effect", low - margin, high + margin),
    (x, y) => [
      svg("line.guide", { x1: x(first), x2: x(last), y1: y(0), y2: y(0) }),
      line(values.map((value, index) => [x(value), y(effects[index])]), tint),
    ], 240);
}
