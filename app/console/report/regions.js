// What the model predicts over a grid of two features, with the others held at typical values.

import { latest } from "../actions.js";
import { get, post, versionPath } from "../api.js";
import { colour, dot, legend, linear, plot } from "../charts.js";
import { h, svg } from "../dom.js";
import { commonest, isPlain, typical } from "../features.js";
import { count, plural, shorten, wholePercent } from "../format.js";
import { checkbox, field, select, ticked } from "../forms/controls.js";
import { keepDraft } from "../forms/drafts.js";
import { card, loading } from "../widgets.js";

const MOST_STEPS = 96;
const FEWEST_STEPS = 12;
const VALUES_A_REQUEST = 100_000;
const MOST_CATEGORIES = 12;
const MOST_MARKS = 600;
// More classes than this are hard to tell apart in pale colours, or by colour alone.
const MOST_UNNAMED = 8;
// A larger model's support vectors are a long download, so they wait to be asked for.
const MOST_VALUES_UNASKED = 500_000;

export function regionsCard(version) {
  const { importance } = version;
  const features = version.features.filter(isPlain);
  if (features.length < 2 || version.features.some(({ columns }) => columns)) return null;
  const weights = new Map(importance.map(({ feature, importance }) => [feature, importance]));
  const weight = ({ name }) => weights.get(name) ?? 0;
  // Without the feature that matters most, one class may fill the plot. A number draws a finer edge.
  const [first, ...rest] = features.toSorted((a, b) => weight(b) - weight(a));
  const ranked = [first, rest.find(({ type }) => type === "number") ?? rest[0]];
  const choices = features.map(({ name }) => [name, name]);
  const [across, up] = ["across", "up"].map((name, rank) => select(choices, ranked[rank].name, { name }));
  const isSvm = version.algorithm === "svm" && version.basis === "none" && version.features.every(({ kind }) => kind !== "text");
  const marked = checkbox("marked", isSvm && version.rows * features.length <= MOST_VALUES_UNASKED);
  const picture = h("div.stack.growing", loading("Drawing…"));
  let parameters = null;

  const redraw = latest(picture, async (signal) => {
    if (across.value === up.value) return h("p.notice.plain", "Choose two different features.");
    const fitting = Math.floor(Math.sqrt(VALUES_A_REQUEST / features.length));
    const steps = Math.max(FEWEST_STEPS, Math.min(MOST_STEPS, fitting));
    const axes = [across, up].map(({ selectedIndex }) => axisOf(features[selectedIndex], steps));
    const grid = await classify(version, axes, signal);
    if (marked.checked) parameters ??= await get(`${versionPath(version)}/parameters`, { signal });
    return draw(version.classes, axes, grid, marked.checked && parameters);
  });
  const content = h("div.stack.growing", { onchange: () => redraw() },
    h("div.fields.pair", field("Across", across), field("Up", up)),
    picture,
    isSvm && ticked("Mark the support vectors", marked));
  keepDraft(`regions/${version.name}`, content);
  redraw();
  return card("Decision regions",
    `The predicted class over two features${version.features.length > 2 ? ", with the others at typical values" : ""}.`,
    content);
}

/** An axis in equal cells: `values` has the input for each, and `locator` places support vectors. */
function axisOf(feature, steps) {
  const { name, min, max } = feature;
  if (feature.type === "number") {
    const margin = (max - min) * 0.04 || 0.5;
    const axis = linear(name, min - margin, max + margin);
    const values = Array.from({ length: steps }, (_, cell) => axis.low + ((cell + 0.5) / steps) * (axis.high - axis.low));
    const locator = (columns) => {
      const column = columns.indexOf(name);
      return (vector) => vector[column];
    };
    return { ...axis, feature, values, locator };
  }
  const values = commonest(feature).slice(0, MOST_CATEGORIES);
  const locator = (columns) => {
    const indicators = values.map((value) => columns.lastIndexOf(`${name}=${value}`));
    return (vector) => {
      const cell = indicators.findIndex((column) => vector[column] > 0.5);
      // Spread out, or all the marks of one category would hide each other.
      return cell < 0 ? NaN : cell + 0.2 + 0.6 * Math.random();
    };
  };
  const ticks = values.map((value, cell) => [cell + 0.5, value]);
  return { title: name, low: 0, high: values.length, ticks, feature, values, locator };
}

/** The index of the predicted class in each cell, by row from the bottom. */
async function classify({ name, version, features, classes }, [across, up], signal) {
  const base = features.map(typical);
  const [first, second] = [across, up].map(({ feature }) => features.indexOf(feature));
  const instances = up.values.flatMap((y) => across.values.map((x) => base.with(first, x).with(second, y)));
  const request = { model: name, version, instances, missing: "fill", track: false };
  const { predictions } = await post("predict", request, { signal });
  const indices = predictions.map((label) => classes.indexOf(label));
  const width = across.values.length;
  return up.values.map((_, row) => indices.slice(row * width, (row + 1) * width));
}

function draw(classes, [across, up], grid, parameters) {
  const vectors = parameters ? supportVectors(parameters, across, up) : [];
  const every = Math.ceil(vectors.length / MOST_MARKS);
  const marks = vectors.filter(([x, y], index) => index % every === 0 && Number.isFinite(x + y));
  const cells = grid.flat();
  const shown = [...new Set([...cells, ...marks.map(([, , index]) => index)])].sort((a, b) => a - b);
  const areas = shown.map((index) =>
    `${classes[index]} covers ${wholePercent(cells.filter((cell) => cell === index).length / cells.length)}`);
  const edge = ({ low, high, values }, cell) => low + (cell / values.length) * (high - low);
  const isCrowded = shown.length > MOST_UNNAMED;

  const region = (index, x, y) => {
    const boxes = grid.flatMap((cells, row) =>
      runsOf(cells, index).map(([from, to]) =>
        `M${x(edge(across, from))} ${y(edge(up, row))}H${x(edge(across, to))}V${y(edge(up, row + 1))}H${x(edge(across, from))}Z`));
    return svg(isCrowded ? "path.region.strong" : "path.region", { d: boxes.join(""), style: { "--tint": colour(index) } }, svg("title", classes[index]));
  };
  const name = (index, x, y) => {
    const [column, row] = middleOf(grid, index) ?? [];
    return row !== undefined &&
      svg("text.region-name", { x: x(edge(across, column + 0.5)), y: y(edge(up, row + 0.5)) }, shorten(String(classes[index]), 10));
  };
  const sample = marks.length < vectors.length ? `${count(marks.length)} of the ` : "the ";
  return [
    plot(`Decision regions over ${across.title} and ${up.title}: ${areas.join(", ")}.`, across, up,
      (x, y) => [
        shown.map((index) => region(index, x, y)),
        marks.map(([a, b, index]) => dot(x(a), y(b), colour(index), 3.5, `A support vector of ${classes[index]}`)),
        isCrowded && shown.map((index) => name(index, x, y)),
      ], 280),
    legend(shown.map((index) => [classes[index], colour(index)])),
    parameters && h("small.muted",
      `Dots are ${sample}${plural(vectors.length, "support vector")}, in their true class's colour. ` +
        "One can lie in another region because of its other features."),
  ];
}

/** The column and the row of the cell with `value` that is nearest to the mean of them all. */
function middleOf(grid, value) {
  const places = grid.flatMap((cells, row) => cells.flatMap((cell, column) => (cell === value ? [[column, row]] : [])));
  const [x, y] = [0, 1].map((axis) => places.reduce((sum, place) => sum + place[axis], 0) / places.length);
  const distance = ([column, row]) => Math.hypot(column - x, row - y);
  return places.sort((a, b) => distance(a) - distance(b))[0];
}

/** Where `value` stands in unbroken stretches, as pairs of a start and an end. */
function runsOf(cells, value) {
  const runs = [];
  cells.forEach((cell, index) => {
    if (cell !== value) return;
    if (cells[index - 1] === value) runs.at(-1)[1] += 1;
    else runs.push([index, index + 1]);
  });
  return runs;
}

function supportVectors({ columns, original, scaled }, across, up) {
  const [x, y] = [across.locator(columns), up.locator(columns)];
  const owners = scaled.n_support.flatMap((size, index) => Array(size).fill(index));
  return (original.support_vectors ?? []).map((vector, row) => [x(vector), y(vector), owners[row]]);
}
