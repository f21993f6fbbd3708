// A version as files: its document, and the model for use without this service.

import { action } from "../actions.js";
import { send, versionPath } from "../api.js";
import { fill, h, save } from "../dom.js";
import { optionField, optionsIn } from "../forms/controls.js";
import { problem } from "../messages.js";
import { editing, retraining } from "../remedies.js";
import { card } from "../widgets.js";

export async function download(version, route, extension, query) {
  const reply = await send("GET", `${versionPath(version)}/${route}`, { query, accept: "*/*" });
  save(await reply.blob(), `${version.name}-v${version.version}.${extension}`);
}

export function downloadsCard(version) {
  const failure = h("div");
  // What a format cannot express is remedied by training another version.
  const saving = (route, extension, query = () => ({})) =>
    action(failure, () => download(version, route, extension, query()).catch((error) => fill(failure, problem(error, sql, editing(sql, retraining(version))))));
  const sql = h("form.stack", { onsubmit: saving("sql", "sql", () => optionsIn(sql)) },
    h("div.fields", optionField("dialect"), optionField("table", "rows")),
    h("div.row", h("button", "Download SQL")));
  sql.elements.table.required = true;
  return card("Take it with you", "The report is one page to print or send. The others predict without this service.",
    h("div.row",
      h("button", { onclick: saving("report", "html") }, "Report (HTML)"),
      h("button", { onclick: saving("artifact", "zip") }, "Model file"),
      h("button", { onclick: saving("onnx", "onnx") }, "ONNX")),
    h("details", h("summary", "As SQL, to score rows inside a database"), sql),
    failure);
}
