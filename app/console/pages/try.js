// Predictions for one typed row, or for a whole file.

import { formWith, post, send, urlOf } from "../api.js";
import { bars, colour } from "../charts.js";
import { fill, h, save } from "../dom.js";
import { typical } from "../features.js";
import { number, percent, plural } from "../format.js";
import { currentKey } from "../key.js";
import { card, dropZone, field, latest, loading, select, toast, warnings } from "../widgets.js";

const MOST_BARS = 10;
const TYPING_PAUSE = 250;

const routeOf = ({ params }) => (params.probability === false ? "predict" : "predict_proba");
const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function tryTab({ model, version }) {
  const inputs = version.features.map(inputFor);
  const [answer, command] = [h("div.stack", { "aria-live": "polite" }), h("code")];
  const isOnlyOneServing = version.live && !model.canary;

  function request() {
    const values = inputs.map((input, index) => valueOf(input, version.features[index]));
    return {
      model: version.name,
      version: isOnlyOneServing ? undefined : version.version,
      missing: values.includes(null) ? "fill" : undefined,
      features: Object.fromEntries(version.features.map(({ name }, index) => [name, values[index]])),
    };
  }

  const predict = latest(answer, async (signal) => {
    const mistyped = inputs.findIndex((input) => input.validity.badInput);
    if (mistyped >= 0) throw new Error(`${version.features[mistyped].name} must be a number.`);
    const body = request();
    command.textContent = curl(routeOf(version), body);
    return verdict(await post(routeOf(version), { ...body, version: version.version, track: false }, { signal }));
  });
  let pause;
  const oninput = () => {
    clearTimeout(pause);
    pause = setTimeout(predict, TYPING_PAUSE);
  };
  const onsubmit = (event) => {
    event.preventDefault();
    clearTimeout(pause);
    predict();
  };
  predict();

  return [
    h("div.columns",
      card("One row", "It starts with typical values. An empty field is filled as in training.",
        h("form.stack", { oninput, onsubmit },
          h("div.fields", version.features.map((feature, index) => field(feature.name, inputs[index], hintFor(feature)))),
          h("div.row", h("button.primary", "Predict")))),
      h("div.stack",
        card("Prediction", null, answer),
        card("The same from a terminal", currentKey() && "Set KEY to your predict key or admin key first.",
          h("pre", { tabindex: 0 }, command),
          h("div.row", h("button", { onclick: () => copy(command) }, "Copy"))))),
    fileCard(version),
  ];
}

function valueOf(input, feature) {
  if (feature.columns) {
    const pairs = input.value.split(/\s+/).filter(Boolean).map((pair) => pair.split(":"));
    return Object.fromEntries(pairs.map(([name, value]) => [name, Number.isFinite(Number(value)) ? Number(value) : value ?? ""]));
  }
  return input.value === "" ? null : input.type === "number" ? input.valueAsNumber : input.value;
}

function hintFor({ kind, columns, min, max }) {
  if (columns) return "The values that are not zero, such as x3:1 x17:0.5";
  if (kind === "date") return "Such as 2030-12-31, or 2030-12-31 14:00";
  return kind === "number" && `${number(min)} to ${number(max)} in training`;
}

function inputFor(feature) {
  if (feature.kind === "text") return h("textarea", { rows: 3 });
  if (feature.kind === "date" || feature.columns) return h("input");
  if (feature.type === "number") {
    // A median can be the mean of two values, with a tail of rounding error.
    return h("input", { type: "number", step: "any", value: Number(feature.median?.toPrecision(12)) });
  }
  return select([...feature.categories.map((value) => [value, value]), ["", "(empty)"]], typical(feature));
}

function curl(route, body) {
  return [
    `curl ${shellQuoted(urlOf(route).href)}`,
    currentKey() && '-H "X-API-Key: $KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${shellQuoted(JSON.stringify(body))}`,
  ].filter(Boolean).join(" \\\n  ");
}

async function copy(element) {
  try {
    await navigator.clipboard.writeText(element.textContent);
    toast("Copied.");
  } catch {
    // Over plain HTTP a page has no clipboard.
    getSelection().selectAllChildren(element);
    toast("Selected. Press Ctrl+C or ⌘C to copy it.");
  }
}

function verdict({ predictions, classes = [], probabilities, warnings: notices }) {
  const rows = classes.map((label, index) => {
    const share = probabilities[0][index];
    return { label, share, text: percent(share), tint: colour(index) };
  });
  return [
    h("strong.figure", predictions[0]),
    rows.length > 0 && bars(rows.sort((a, b) => b.share - a.share).slice(0, MOST_BARS)),
    rows.length > MOST_BARS && h("p.muted", `And ${plural(rows.length - MOST_BARS, "less likely class", "less likely classes")}.`),
    warnings(notices),
  ];
}

function fileCard(version) {
  const outcome = h("div.stack", { "aria-live": "polite" });
  const skipBadRows = h("input", { type: "checkbox" });
  const score = latest(outcome, async (signal, file) => {
    fill(outcome, loading(`Predicting for ${file.name}…`));
    const query = { model: version.name, version: version.version, on_error: skipBadRows.checked ? "report" : "refuse" };
    const reply = await send("POST", routeOf(version), { query, body: formWith(file), accept: "text/csv", signal });
    const [blob, filename] = [await reply.blob(), `${file.name.replace(/\.[^.]*$/, "")}-predictions.csv`];
    save(blob, filename);
    return h("div.notice.good.row.apart",
      h("span", `Downloaded ${filename}. Any warnings are in the file, beside their rows.`),
      h("button.small", { onclick: () => save(blob, filename) }, "Download again"));
  });
  return card("A whole file", "Columns are matched by name, and extra ones are ignored.",
    h("label.check", skipBadRows, "If some rows are bad, predict the rest and mark those"),
    dropZone("Drop rows to predict", "You get a CSV file with a prediction for each", score),
    outcome);
}
