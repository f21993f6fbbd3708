// Versions side by side, and the releases that choose among them.

import { modelPath, send, versionPath } from "../api.js";
import { ask } from "../dialog.js";
import { h, save } from "../dom.js";
import { count, methods, metric, METRICS, recipe, when } from "../format.js";
import { go, link, refresh } from "../route.js";
import { action, badge, card, field, pager, scroller, toast } from "../widgets.js";

export function role({ live_version, canary }, version) {
  if (version === live_version) return "live";
  return version === canary?.version ? `canary, ${canary.percent}%` : null;
}

export function versionsTab({ model, paging }) {
  const path = modelPath(model.name);
  const failure = h("div");
  const button = (kind, text, work, label) =>
    h(`button.${kind}`, { onclick: action(failure, work), "aria-label": label }, text);

  async function change(method, route, body, done) {
    await send(method, route, { body });
    toast(done);
    refresh();
  }

  const release = (body, done) => change("PUT", `${path}/live`, body, done);

  async function promote({ version, warnings }) {
    const changed = warnings.find(({ code }) => code === "schema_changed");
    const content = changed && h("p", `Its callers may have to change: ${changed.message}`);
    if (changed && !(await ask(`Promote version ${version}?`, content, "Promote"))) return;
    await release({ version }, `Version ${version} is live.`);
  }

  async function canary({ version }) {
    const share = h("input", { type: "number", min: 0, max: 100, step: "any", value: model.canary?.percent ?? 10, required: true });
    const content = field("Percent of requests", share, `Version ${model.live_version} answers the rest.`);
    if (!(await ask(`Try version ${version} on live requests`, content, "Start canary"))) return;
    const percent = share.valueAsNumber;
    await release({ canary: { version, percent } }, `Version ${version} gets ${percent}% of requests.`);
  }

  async function download(version) {
    const reply = await send("GET", `${versionPath(version)}/artifact`, { accept: "application/zip" });
    save(await reply.blob(), `${version.name}-v${version.version}.zip`);
  }

  const confirmDeletion = (what) =>
    ask(`Delete ${what}?`, h("p", "This cannot be undone. Export first to keep a copy."), "Delete", { danger: true });

  async function remove(version) {
    if (!(await confirmDeletion(`version ${version.version}`))) return;
    await send("DELETE", versionPath(version));
    toast(`Version ${version.version} is deleted.`);
    go(link(model.version_count > 1 ? `${path}/versions` : "models"));
  }

  async function removeModel() {
    if (!(await confirmDeletion(`${model.name} and all its versions`))) return;
    await send("DELETE", path);
    toast(`${model.name} is deleted.`);
    go(link("models"));
  }

  function actions(version) {
    const offer = (text, work) => button("small", text, () => work(version), `${text} version ${version.version}`);
    return h("div.row.actions",
      !version.live && offer("Promote", promote),
      !version.live && model.live_version && offer("Canary", canary),
      offer("Export", download),
      !role(model, version.version) && offer("Delete", remove));
  }

  const rollBack = () => change("POST", `${path}/rollback`, undefined, "The last release is undone.");
  const endCanary = () => release({ version: model.live_version }, "The canary has ended.");
  return [
    card("In service", null,
      h("div.row.apart",
        h("p", service(model)),
        h("div.row",
          model.canary && button("plain", "End canary", endCanary),
          model.rollback_version && button("plain", `Roll back to version ${model.rollback_version}`, rollBack)))),
    failure,
    card("Side by side",
      model.version_count > 1
        ? "The best of each score is in bold. Scores compare fairly only on the same table."
        : "Retrain to get a second version to compare with this one.",
      comparison(model, actions),
      pager({ total: model.version_count, ...paging }, ["Newer", "Older"])),
    h("div.row.end", button("quiet", "Delete this model", removeModel)),
  ];
}

function service({ live_version, canary }) {
  if (!live_version) return "No version is in service. Promote one to let it answer requests.";
  if (!canary) return `Version ${live_version} answers every request.`;
  return `Version ${canary.version} answers ${canary.percent}% of requests, and version ${live_version} the rest.`;
}

function comparison(model, actions) {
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
        scores,
        row("Algorithm", (version) => [methods(version), h("small.muted", recipe(version))]),
        row("Table", ({ origin }) => (origin ? `${origin.dataset}, revision ${origin.revision}` : "–")),
        row("Rows", ({ rows }) => count(rows)),
        row("Features", ({ features }) => count(features.length)),
        row("Warnings", ({ warnings }) => count(warnings.length)),
        row("Trained", ({ created_at }) => when(created_at)),
        row("Actions", actions))));
}
