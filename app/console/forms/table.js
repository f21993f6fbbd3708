// A form that sends a table as soon as it is dropped, and again when it is to be read another way.

import { latest } from "../actions.js";
import { fill, h } from "../dom.js";
import { loading } from "../widgets.js";
import { field, optionsIn, select, setOptions } from "./controls.js";
import { dropZone } from "./drop.js";
import { readingOptions } from "./reading.js";

export const FORMATS = "CSV, Excel, JSON, Parquet, ARFF or LIBSVM";

export function requireContent({ name, size }) {
  if (size) return;
  throw new Error(`${name} is empty. Save or export it again, with column names and a row for each example, and drop it here.`);
}

/**
 * `work(table, signal)` gets the request's fields for the table, and gives what to show.
 * `datasets` are offered in place of a file, and `file` is sent at once.
 */
export function tableForm({ label, hint = FORMATS, controls, datasets = [], file = null }, work) {
  const outcome = h("div.stack", { "aria-live": "polite" });
  const reading = readingOptions({}, {});
  const automatic = optionsIn(reading);
  const stored = select([["", "Choose a table…"], ...datasets.map(({ name }) => [name, name])], "");
  const again = h("div.stack", { hidden: true }, reading, h("div.row", h("button", "Send again")));
  const form = h("form.stack.reads",
    controls,
    dropZone(label, hint, take),
    datasets.length > 0 && h("div.fields.wide", field("Or use a stored table", stored)),
    outcome,
    again);

  const submit = latest(outcome, async (signal) => {
    again.hidden = !file?.size && !stored.value;
    reading.hidden = !file;
    if (!file && !stored.value) return null;
    if (file) requireContent(file);
    fill(outcome, loading(`Reading ${file?.name ?? stored.value}…`));
    return work(file ? { ...optionsIn(reading), file } : { dataset: stored.value }, signal);
  }, form);

  async function take(dropped) {
    [file, stored.value] = [dropped, ""];
    setOptions(reading, automatic); // What was typed was for the file before.
    await submit();
    outcome.scrollIntoView({ block: "nearest" });
  }

  stored.addEventListener("change", () => {
    file = null;
    submit();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  if (file) submit();
  return form;
}
