// The two queues of rows to label: logged rows that are doubtful, and training rows that are suspect.

import { get, modelPath, post, versionPath } from "../api.js";
import { h } from "../dom.js";
import { percent, plural } from "../format.js";
import { labeller } from "../labeller.js";
import { link } from "../route.js";
import { empty } from "../widgets.js";

const ROWS_AT_ONCE = 50;
const WHY = { doubtful: "The model doubts this row.", random: "Drawn at random, to measure the model fairly." };

const back = ({ name }) => h("a.button", { href: link(`models/${name}/feedback`) }, "Back to feedback");

export async function labelTab({ model, signal }) {
  const path = modelPath(model.name);
  const review = await get(`${path}/review`, { query: { limit: ROWS_AT_ONCE }, signal });
  const ends = [h("a.button", { href: link(`models/${model.name}/retrain`, { outcomes: "true" }) }, "Retrain on outcomes"), back(model)];
  if (!review.rows.length) return empty("No row is waiting for a label", "Rows arrive as the model is asked about them.", ends);
  const rows = review.rows.map(({ prediction_id, key, features, top, why }) => ({
    id: prediction_id,
    note: [key && `Key ${key}.`, WHY[why]].filter(Boolean).join(" "),
    features,
    choices: top.map((each) => ({ label: each.class, note: percent(each.probability) })),
  }));

  async function save({ id }, label) {
    const { matched } = await post(`${path}/outcomes`, { outcomes: [{ prediction_id: id, label }] });
    if (!matched) throw new Error("it is no longer in the log");
  }

  const version = await get(versionPath({ name: model.name, version: review.version }), { signal });
  return labeller({ version, rows, save, ends, signal, hasMore: review.unlabelled > rows.length });
}

export async function suspectsTab({ version, signal }) {
  const path = versionPath(version);
  const ends = [h("a.button", { href: link(`models/${version.name}/retrain`, { version: version.version }) }, "Retrain with the corrections"), back(version)];
  let [open, offset, total] = [[], 0, 1];
  // Those that were dealt with on an earlier visit stay in the list until the next retraining.
  while (!open.length && offset < total) {
    const page = await get(`${path}/suspects`, { query: { limit: ROWS_AT_ONCE, offset }, signal });
    [open, offset, total] = [page.rows.filter(({ corrected }) => corrected === null), offset + ROWS_AT_ONCE, page.total];
  }
  if (!total) return empty("No label is in doubt", "Every held-out row got its own label as the likeliest.", back(version));
  if (!open.length) return empty(`You have checked ${plural(total, "doubtful label")}`, "The next retraining uses your corrections.", ends);
  const rows = open.map(({ row, line, ids, label, suggested, probability, label_probability, features }) => ({
    id: row,
    note: `${[line ? `Line ${line}` : `Row ${row}`, ...Object.values(ids)].join(", ")} is labelled “${label}”.`,
    features,
    choices: [{ label: suggested, note: percent(probability) }, { label, note: `${percent(label_probability)}, its label now` }],
  }));
  const save = ({ id }, label) => post(`${path}/corrections`, { corrections: [{ row: id, label }] });
  return labeller({ version, rows, save, ends, signal, hasMore: offset < total });
}
