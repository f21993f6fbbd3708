// The first step of training: choosing a table.

import { action } from "../actions.js";
import { get, send } from "../api.js";
import { ask } from "../dialog.js";
import { h, save } from "../dom.js";
import { count, when } from "../format.js";
import { tableForm } from "../forms/table.js";
import { link, refresh } from "../route.js";
import { card, heading, longName, pager, table, toast } from "../widgets.js";
import { reviewPage } from "./review.js";
import { takeHandedFile, upload } from "./uploads.js";

export async function trainPage({ query, signal }) {
  const review = query.dataset && (await reviewPage({ query, signal }));
  if (review) return review;
  const page = await get("datasets", { query: { limit: 20, offset: query.offset ?? 0 }, signal });
  const failure = h("div");

  async function download(name, revision) {
    const reply = await send("GET", `datasets/${name}/rows`, { query: { revision }, accept: "text/csv" });
    save(await reply.blob(), `${name}-${revision}.csv`);
  }

  async function remove(name, revision) {
    const work = () => send("DELETE", `datasets/${name}`, { query: { revision } });
    const warning = h("p", "This cannot be undone. Versions that were trained on it stay, but no rows can be added to theirs.");
    if (!(await ask(`Delete revision ${revision} of ${name}?`, warning, "Delete", { danger: true, work }))) return;
    toast(`Revision ${revision} of ${name} is deleted.`);
    refresh();
  }

  const actions = (name, revision) =>
    h("div.row.actions", Object.entries({ Download: download, Delete: remove }).map(([verb, work]) =>
      h("button.small", { onclick: action(failure, () => work(name, revision)), "aria-label": `${verb} ${name}` }, verb)));
  const rows = page.datasets.map(({ name, rows, revision, created_at }) => [
    [h("a", { href: link("train", { dataset: name, revision }) }, longName(name)), h("small.muted", when(created_at))],
    count(rows), revision, actions(name, revision),
  ]);
  return [
    heading("Train a model", "Start with a table: a row for each example, and a column with the answer."),
    query.dataset && h("p.notice.warn", `The table ${query.dataset} is not stored here. Drop it again, or use another.`),
    tableForm({ label: "Drop a table here", file: takeHandedFile() }, (fields, run) => upload(fields, AbortSignal.any([run, signal]))),
    page.total > 0 && card("Or use a stored table", null,
      table("Stored tables", ["Name", "#Rows", "#Revision", "Actions"], rows), failure, pager(page)),
  ];
}
