// Versions side by side, and the releases that choose among them.

import { action } from "../actions.js";
import { getAll, modelPath, send, versionPath } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { count, methods, metric, METRICS, recipe, roughly, when } from "../format.js";
import { currentState, endCanary, inService, promote, role, rollBack, startCanary } from "../releases.js";
import { download } from "../report/downloads.js";
import { go, link } from "../route.js";
import { badge, card, pager, scroller, toast } from "../widgets.js";
import { compareCard } from "./compare.js";
import { importButton } from "./import.js";

export async function versionsTab({ model, paging, signal }) {
  const path = modelPath(model.name);
  const failure = h("div");
  const button = (kind, text, work, label) =>
    h(`button.${kind}`, { onclick: action(failure, work), "aria-label": label }, text);

  const confirmDeletion = (what, loss) =>
    ask(`Delete ${what}?`, [loss, h("p", "This cannot be undone. Export first to keep a copy.")], "Delete", { danger: true });

  async function remove(version) {
    const { rollback_version } = await currentState(model.name);
    const loss = version.version === rollback_version &&
      h("p.notice.warn", "Roll back goes to this version. Without it, Roll back goes to the release before it, if there was one.");
    if (!(await confirmDeletion(`version ${version.version}`, loss))) return;
    await send("DELETE", versionPath(version));
    toast(`Version ${version.version} is deleted.`);
    go(link(model.version_count > 1 ? `${path}/versions` : "models"));
  }

  async function removeModel() {
    if (!(await confirmDeletion(`${model.name} and all its versions`))) return;
    await send("DELETE", path, { query: { expected_version: model.live_version ?? 0 } }).catch((error) => {
      if (error.status === 409) error.message = "Nothing was deleted, since another version went live after this page was opened. Reload to see it.";
      throw error;
    });
    toast(`${model.name} is deleted.`);
    go(link("models"));
  }

  function actions(version) {
    const offer = (text, work) => button("small", text, () => work(version), `${text} version ${version.version}`);
    return h("div.row.actions",
      !version.live && offer("Promote", () => promote(model, version)),
      !version.live && model.live_version && offer("Canary", () => startCanary(model, version)),
      offer("Export", () => download(version, "artifact", "zip")),
      !role(model, version.version) && offer("Delete", remove));
  }

  // If the last release only started the canary, ending that is the way back.
  const canRollBack = model.rollback_version && model.rollback_version !== model.live_version;
  return [
    card("In service", null,
      h("div.row.apart",
        h("p", inService(model), !model.live_version && " Promote one to let it answer requests."),
        h("div.row",
          model.canary && button("plain", "End canary", () => endCanary(model)),
          canRollBack && button("plain", `Roll back to version ${model.rollback_version}`, () => rollBack(model))))),
    failure,
    card("Side by side",
      model.version_count > 1
        ? "The best of each score is in bold. Scores compare fairly only on the same table."
        : "Retrain to get a second version to compare with this one.",
      sideBySide(model, actions),
      pager({ total: model.version_count, ...paging }, ["Newer", "Older"])),
    compareCard(model, await getAll("datasets", signal)),
    h("div.row.apart", importButton(model.name), button("quiet", "Delete this model", removeModel)),
  ];
}

function sideBySide(model, actions) {
  const versions = model.versions.toReversed();
  const row = (title, cell) => h("tr", h("th", { scope: "row" }, title), versions.map((version) => h("td", cell(version))));
  const scores = Object.entries(METRICS).map(([name, title]) => {
    const values = versions.map(({ metrics }) => metrics[name]).filter((value) => value !== null);
    const text = (value) => metric(name, value);
    const differ = new Set(values.map(text)).size > 1;
    const best = differ && text(name === "log_loss" ? Math.min(...values) : Math.max(...values));
    return row(title, ({ metrics }) => h(text(metrics[name]) === best ? "strong" : "span", text(metrics[name])));
  });
  const head = ({ version, live }) =>
    h("th", { scope: "col" },
      h("a", { href: link(`models/${model.name}`, { version }) }, `Version ${version}`), " ",
      role(model, version) && badge(role(model, version), live ? "good" : "warn"));
  return scroller("Versions",
    h("table.comparison",
      h("thead", h("tr", h("td"), versions.map(head))),
      h("tbody",
        row("Actions", actions),
        scores,
        versions.some(({ threshold }) => threshold !== null) &&
          row("Threshold", ({ threshold }) => (threshold === null ? "Default" : roughly(threshold))),
        row("Algorithm", (version) => [methods(version), !version.blend.length && h("small.muted", recipe(version))]),
        row("Table", ({ origin }) => (origin ? `${origin.dataset}, revision ${origin.revision}` : "–")),
        row("Rows", ({ rows }) => count(rows)),
        row("Features", ({ features }) => count(features.length)),
        row("Warnings", ({ warnings }) => count(warnings.length)),
        row("Made", ({ created_at, imported }) => [when(created_at), imported && h("small.muted", "Imported")]))));
}
