// Labelling rows one after another, with one key each.
//
// A key always acts on the row that is on the screen, and the next row appears at once. Labels are
// saved behind that, in order. One that fails is reported, and its row comes round again.

import { latest } from "./actions.js";
import { post } from "./api.js";
import { fill, h } from "./dom.js";
import { count, plural } from "./format.js";
import { field } from "./forms/controls.js";
import { MOST_REASONS, reasons } from "./reasons.js";
import { refresh } from "./route.js";
import { card, facts, toast } from "./widgets.js";

const MOST_VALUES = 60;

/**
 * Each row is `{id, note, features, choices}`, and each choice `{label, note}`. `save(row, label)`
 * stores a label, or takes it back if that is null. `ends` are the links to show after the last row.
 */
export function labeller({ version, rows, save, ends, hasMore, signal }) {
  const [waiting, done, classes] = [[...rows], [], new Set(version.classes.map(String))];
  let [saving, unsaved] = [Promise.resolve(), 0];
  const [values, choices, why, failures] = [h("div.stack"), h("div.choices"), h("div.card"), h("div.stack")];
  const [status, known] = [h("p.muted", { role: "status" }), h("datalist", { id: "classes" })];
  const other = h("input", { list: "classes", autocomplete: "off", autocapitalize: "off", required: true });
  const nameOf = (row) => `row ${rows.indexOf(row) + 1}`;
  let said = "";

  function store(row, label, onFailure) {
    unsaved += 1;
    saving = saving.then(() => save(row, label)).catch((error) => {
      const text = `${label === null ? "Undoing the label" : `The label “${label}”`} of ${nameOf(row)} was not saved: ${error.message}`;
      if (signal.aborted) return toast(text);
      failures.append(h("p.notice.bad", { role: "alert" }, text));
      onFailure?.();
    }).finally(() => {
      unsaved -= 1;
      report();
    });
  }

  function choose(label) {
    const step = { row: waiting.shift(), label };
    done.push(step);
    said = label === null ? `Skipped ${nameOf(step.row)}.` : `Labelled ${nameOf(step.row)} “${label}”${classes.has(String(label)) ? "" : ", a new class"}.`;
    if (label !== null) {
      classes.add(String(label));
      store(step.row, label, () => {
        if (!done.includes(step)) return;
        done.splice(done.indexOf(step), 1);
        said = "";
        // It goes last, so that the row on the screen never changes under the user's fingers.
        if (waiting.push(step.row) === 1) show();
      });
    }
    show();
  }

  function undo() {
    const step = done.pop();
    said = step ? `Undid ${nameOf(step.row)}.` : "There is nothing to undo.";
    if (step) waiting.unshift(step.row);
    if (step && step.label !== null) store(step.row, null);
    show();
  }

  function report() {
    const labelled = done.filter(({ label }) => label !== null).length;
    status.textContent = [said, `${count(labelled)} of ${count(rows.length)} labelled.`, unsaved ? "Saving…" : labelled > 0 && "All saved."].filter(Boolean).join(" ");
  }

  const explain = latest(why, async (signal, row) => {
    if (!row || !Object.keys(row.features).length) return null;
    const body = { model: version.name, version: version.version, features: row.features, explain: MOST_REASONS, missing: "fill", track: false };
    // The reasons are for the first choice, even where this version would predict another.
    body.explain_class = row.choices[0].label;
    return reasons((await post("predict", body, { signal })).explanations[0], version.classes);
  });

  // The second half of a double click would land on the next row's button.
  const keyed = (key, work, ...content) =>
    h("button", { type: "button", "aria-keyshortcuts": key, onclick: (event) => event.detail > 1 || work() }, h("kbd", { "aria-hidden": "true" }, key), content);
  const skip = keyed("S", () => choose(null), "Skip");

  async function more() {
    await saving;
    if (!waiting.length) refresh();
  }

  function show() {
    const [row] = waiting;
    const cells = Object.entries(row?.features ?? {});
    fill(values, row
      ? [h("p.muted", `Row ${rows.indexOf(row) + 1} of ${rows.length}. ${row.note}`),
        facts(cells.slice(0, MOST_VALUES).map(([name, value]) => [name, value === null ? h("span.muted", "empty") : String(value)])),
        cells.length > MOST_VALUES && h("p.muted", `And ${plural(cells.length - MOST_VALUES, "more value")}.`)]
      : [h("p", "That was the last of these rows."), h("div.row", hasMore && h("button.primary", { onclick: more }, "Get more rows"), ends)]);
    fill(choices, row?.choices.map(({ label, note }, index) => keyed(String(index + 1), () => choose(label), h("strong", String(label)), h("span.muted", note))));
    fill(known, [...classes].map((value) => h("option", { value })));
    form.hidden = skip.hidden = !row;
    fill(why);
    explain(row);
    report();
  }

  function onsubmit(event) {
    event.preventDefault();
    const label = other.value.trim();
    if (!label) return;
    other.value = "";
    other.blur();
    choose([...classes].find((each) => each.toLowerCase() === label.toLowerCase() && !classes.has(label)) ?? label);
  }

  function onkeydown(event) {
    if (event.key === "Escape") other.blur();
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, dialog")) return;
    const key = event.key.toLowerCase();
    if (!/^[1-9sou]$/.test(key)) return;
    event.preventDefault();
    const [row] = waiting;
    if (key === "u") undo();
    else if (row && key === "s") choose(null);
    else if (row && key === "o") other.focus();
    else if (row?.choices[key - 1]) choose(row.choices[key - 1].label);
    else {
      said = row ? `There is no choice ${key}.` : "No row is left, so that key did nothing.";
      report();
    }
  }

  const form = h("form.other", { onsubmit }, field("Another class, or a new one (key O)", other), known, h("button", "Label"));
  // The reasons come last, so that the buttons stay where they are as those load.
  const element = h("div.stack.labeller",
    h("div.columns",
      card("The row", null, values),
      card("Its class", null, choices, form, h("div.row", skip, keyed("U", undo, "Undo")), status, failures)),
    why);
  addEventListener("keydown", (event) => element.isConnected && onkeydown(event), { signal });
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault(), { signal });
  show();
  return element;
}
