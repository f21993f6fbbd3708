// A field for each feature of a version.

import { h } from "../dom.js";
import { isPlain, typical } from "../features.js";
import { number } from "../format.js";
import { invalid } from "../messages.js";
import { field, select } from "./controls.js";
import { numberIn, numberInput } from "./numbers.js";

/** `values()` gives the row by name, and throws if a number is mistyped. */
export function rowFields(features) {
  const inputs = features.map(inputFor);
  return {
    element: h("div.fields", features.map((feature, index) => field(feature.name, inputs[index], hintFor(feature)))),
    values: () => Object.fromEntries(features.map((feature, index) => [feature.name, valueOf(inputs[index], feature)])),
  };
}

function inputFor(feature) {
  const name = `column:${feature.name}`;
  if (feature.kind === "text") return h("textarea", { name, rows: 3 });
  if (!isPlain(feature)) return h("input", { name });
  if (feature.type === "number") {
    // A median can be the mean of two values, with a tail of rounding error.
    const value = feature.median === null ? "" : Number(feature.median.toPrecision(12));
    return numberInput({ name, value, inputmode: feature.min < 0 ? "text" : "decimal" });
  }
  return select([...feature.categories.map((value) => [value, value]), ["", "(empty)"]], typical(feature), { name });
}

function hintFor({ kind, columns, min, max }) {
  if (columns) return "The values that are not zero, such as x3:1 x17:0.5";
  if (kind === "date") return "Such as 2030-12-31, or 2030-12-31 14:00";
  if (kind === "choices") return "Any of its choices, with commas between them";
  if (kind === "duration") return `In seconds: ${number(min)} to ${number(max)} in training`;
  return kind === "number" && `${number(min)} to ${number(max)} in training`;
}

function valueOf(input, feature) {
  if (feature.columns) return Object.fromEntries(input.value.split(/\s+/).filter(Boolean).map((pair) => sparseCell(input, pair)));
  return feature.type === "number" ? numberIn(input) : input.value || null;
}

function sparseCell(input, pair) {
  const [, column, value] = pair.match(/^(.+):(.+)$/) ?? [];
  if (!column) throw invalid(input, `${pair} must be a column and its value, such as x3:1.`);
  return [column, numberIn(input, value)];
}
