// The first step of training: choosing a table.

import { get } from "../api.js";
import { h } from "../dom.js";
import { count, when } from "../format.js";
import { tableForm } from "../forms/table.js";
import { link } from "../route.js";
import { card, heading, pager, table } from "../widgets.js";
import { reviewPage } from "./review.js";
import { takeHandedFile, upload } from "./uploads.js";

export async function trainPage({ query, signal }) {
  const review = query.dataset && (await reviewPage({ query, signal }));
  if (review) return review;
  const page = await get("datasets", { query: { limit: 20, offset: query.offset ?? 0 }, signal });
  const rows = page.datasets.map(({ name, rows, revision, created_at }) => [
    h("a", { href: link("train", { dataset: name, revision }) }, name),
    count(rows), revision, h("span.unbroken", when(created_at)),
  ]);
  return [
    heading("Train a model", "Start with a table: a row for each example, and a column with the answer."),
    query.dataset && h("p.notice.warn", `The table ${query.dataset} is not stored here. Drop it again, or use another.`),
    tableForm({ label: "Drop a table here", file: takeHandedFile() }, (fields, run) => upload(fields, AbortSignal.any([run, signal]))),
    page.total > 0 && card("Or use a stored table", null,
      h("div.brief", table("Stored tables", ["Name", "#Rows", "#Revision", "Uploaded"], rows)), pager(page)),
  ];
}
