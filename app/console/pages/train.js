// The first step of training: a table, and how it was read.

import { formWith, get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { count, plural, when } from "../format.js";
import { go, link } from "../route.js";
import { action, card, dropZone, field, heading, latest, loading, pager, problem, select, table, warnings } from "../widgets.js";
import { trainingForm } from "./training-form.js";

const YES_NO = [[true, "Yes"], [false, "No"]];
const FORMATS = ["csv", "xlsx", "xls", "json", "jsonl", "arff", "libsvm", "parquet"];
const READING_OPTIONS = {
  format: ["Format", FORMATS.map((name) => [name, name])],
  encoding: ["Encoding"],
  separator: ["Separator"],
  header: ["Starts with column names", YES_NO],
  skip_rows: ["Lines to skip at the top"],
  units_row: ["Has a row of units", YES_NO],
  skip_footer: ["Rows to skip at the end"],
  decimal: ["Decimal mark", [[".", "Point"], [",", "Comma"]]],
  thousands: ["Thousands mark", [[",", "Comma"], [".", "Point"], ["space", "Space"], ["'", "Apostrophe"], ["none", "None"]]],
  sheet: ["Sheet"],
  missing_values: ["Words for a gap, with commas"],
};
const CHARACTER_NAMES = { ",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space" };

// Reading a file another way means sending it again, so the last one is kept.
let lastUpload = null;

export const trainPage = (context) => (context.query.dataset ? review(context) : choose(context));

async function upload(file, options, { query, signal }) {
  const { name, revision, sha256 } = await post("datasets", formWith(file, options), { signal });
  lastUpload = { file, options, sha256 };
  go(link("train", { dataset: name, revision, model: query.model }));
}

async function choose(context) {
  const { query, signal } = context;
  const page = await get("datasets", { query: { limit: 20, offset: query.offset ?? 0 }, signal });
  const outcome = h("div.stack");
  const read = latest(outcome, (_, file) => {
    fill(outcome, loading(`Reading ${file.name}…`));
    return upload(file, {}, context).catch((error) => [
      problem(error),
      error.status === 422 && h("div.card", readingForm(file, {}, {}, context)),
    ]);
  });
  const rows = page.datasets.map(({ name, rows, revision, created_at }) => [
    h("a", { href: link("train", { dataset: name, revision, model: query.model }) }, name),
    count(rows), revision, h("span.unbroken", when(created_at)),
  ]);
  return [
    heading(query.model ? `Retrain ${query.model}` : "Train a model",
      "Start with a table: a row for each example, and a column with the answer."),
    query.dataset && h("p.notice.warn", `The table ${query.dataset} is not stored here. Drop it again, or use another.`),
    dropZone("Drop a table here", "CSV, Excel, JSON, Parquet, ARFF or LIBSVM", read),
    outcome,
    page.total > 0 && card("Or use a stored table", null,
      h("div.brief", table("Stored tables", ["Name", "#Rows", "#Revision", "Uploaded"], rows)), pager(page)),
  ];
}

async function review(context) {
  const { query, signal } = context;
  const which = { revision: query.revision, for_model: query.model };
  const dataset = await get(`datasets/${encodeURIComponent(query.dataset)}`, { query: which, signal }).catch((error) => {
    if (error.status !== 404) throw error;
  });
  if (!dataset) return choose(context);
  const { format, encoding, separator, sheet } = dataset.reading;
  const summary = [
    dataset.revision > 1 ? `${dataset.name}, revision ${dataset.revision}` : dataset.name,
    plural(dataset.rows, "row"),
    plural(dataset.columns.length, "column"),
    format?.toUpperCase(),
    encoding?.toUpperCase(),
    separator && `${CHARACTER_NAMES[separator] ?? separator}-separated`,
    sheet && `sheet ${sheet}`,
  ];
  return [
    heading(query.model ? `Retrain ${query.model}` : "Train a model", summary.filter(Boolean).join(" · "),
      h("a.button", { href: link("train", { model: query.model }) }, "Use another table")),
    warnings(dataset.warnings),
    lastUpload?.sha256 === dataset.sha256 &&
      h("div.card", readingForm(lastUpload.file, lastUpload.options, dataset.reading, context)),
    await trainingForm(dataset, query.model, signal),
  ];
}

function readingForm(file, given, found, context) {
  const controls = Object.entries(READING_OPTIONS).map(([name, [label, choices]]) => {
    const guess = name in given ? undefined : found[name];
    const text = choices?.find(([value]) => value === guess)?.[1] ?? CHARACTER_NAMES[guess] ?? guess;
    const automatic = text === undefined ? "Automatic" : `Automatic: ${text}`;
    return field(label, choices
      ? select([["", automatic], ...choices], given[name], { name })
      : h("input", { name, value: given[name], placeholder: automatic }));
  });
  const failure = h("div");
  const onsubmit = action(failure, () =>
    upload(file, Object.fromEntries([...new FormData(form)].filter(([, value]) => value)), context));
  const form = h("form.stack", { onsubmit },
    h("div.fields", controls), failure, h("div.row", h("button", "Read again")));
  return h("details", h("summary", "Change how the file is read"), form);
}
