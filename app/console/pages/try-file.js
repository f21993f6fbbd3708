// Predictions for a whole file, which comes back with them beside its own columns.

import { formOf, send } from "../api.js";
import { h, save } from "../dom.js";
import { count, plural } from "../format.js";
import { checkbox, ticked } from "../forms/controls.js";
import { keepDraft } from "../forms/drafts.js";
import { tableForm } from "../forms/table.js";
import { problem } from "../messages.js";
import { reasonOptions } from "../reasons.js";
import { card } from "../widgets.js";

const REASONS = 3;

export const routeOf = ({ params }) => (params.probability === false ? "predict" : "predict_proba");

export function fileCard(version) {
  const explains = checkbox("explain");
  const which = reasonOptions(version);
  const showOptions = () => (which.element.hidden = !explains.checked);
  const controls = h("div.stack", { oninput: showOptions }, ticked(`Add each row's ${REASONS} main reasons`, explains), which.element);
  keepDraft(`file/${version.name}`, controls);
  showOptions();
  const form = tableForm({
    label: "Drop rows to predict",
    hint: "You get the file back as CSV, with a prediction for each row",
    controls,
  }, (table, signal) => score(version, table, explains.checked && { explain: REASONS, ...which.values() }, signal));
  return card("A whole file", "Columns are matched by name, and extra ones come back as they are.", form);
}

async function score(version, table, explaining, signal) {
  const request = (options) =>
    send("POST", routeOf(version), {
      body: formOf({ model: version.name, version: version.version, ...options, ...table }),
      accept: "text/csv",
      signal,
    });
  const reply = await request({ ids: "all", on_error: "report", ...explaining });
  const [rows, failed, warned] = ["X-Rows", "X-Rows-Failed", "X-Rows-Warned"].map((name) => Number(reply.headers.get(name)));
  const [blob, filename] = [await reply.blob(), `${table.file.name.replace(/\.[^.]*$/, "")}-predictions.csv`];
  const isUseless = failed === rows;
  if (!isUseless) save(blob, filename);
  // The causes are in the file. Asked to refuse bad rows, the service also lists the first few.
  const causes = failed > 0 && (await request({ on_error: "refuse", track: false }).then(() => null, problem));
  return [
    h(`div.notice.${isUseless ? "bad" : failed || warned ? "warn" : "good"}`,
      h("strong", `${count(rows - failed)} of ${plural(rows, "row")} scored, ${count(failed)} failed, ${count(warned)} with a warning`),
      !isUseless && `Downloaded ${filename}. Errors and warnings are in it, beside their rows.`,
      h("div.row", h("button.small", { type: "button", onclick: () => save(blob, filename) }, isUseless ? "Download the errors" : "Download again"))),
    causes,
  ];
}
