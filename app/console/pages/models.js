// Every model, and what is in service.

import { get } from "../api.js";
import { h } from "../dom.js";
import { ALGORITHMS, metric, METRICS, plural, range } from "../format.js";
import { takesFiles } from "../forms/drop.js";
import { titleOf } from "../messages.js";
import { link } from "../route.js";
import { badge, empty, heading, pager } from "../widgets.js";
import { importButton } from "./import.js";
import { trainOn } from "./uploads.js";

export async function modelsPage({ query, signal }) {
  const page = await get("models", { query: { limit: 48, offset: query.offset ?? 0 }, signal });
  const train = () => h("a.button.primary", { href: link("train") }, "Train a model");
  if (!page.total) {
    const invitation = empty("No models yet", "Drop a table with a column that you want to predict.", train(), importButton());
    return [heading("Models"), takesFiles(invitation, trainOn)];
  }
  return [
    heading("Models", "Each one answers at the API under its name.", importButton(), train()),
    h("div.tiles",
      page.models.map(tile),
      takesFiles(
        h("a.tile.invitation", { href: link("train") },
          h("strong", "Bring your own table"),
          h("span.muted", "Drop a spreadsheet, pick a column, and get a model.")),
        trainOn)),
    pager(page),
  ];
}

const tile = (model) =>
  h("a.tile.card", { href: link(`models/${model.name}`) },
    h("div.row.apart",
      h("h2", model.name),
      h("div.row",
        model.live_version ? badge(`v${model.live_version} live`, "good") : badge("Not in service"),
        model.canary && badge(`v${model.canary.version} canary`, "warn"))),
    h("p", h("strong.figure", metric(model.metric, model.score)), h("span.muted", ` ${METRICS[model.metric]}`)),
    model.interval && h("small.muted", `95% interval: ${range(model.metric, model.interval)}`),
    [...new Set(model.serious_warnings.map(titleOf))].map((title) => h("small.notice.warn.flag", title)),
    h("p.muted", `${model.blend ? Object.values(ALGORITHMS).join(" + ") : ALGORITHMS[model.algorithm]} · ${plural(model.version_count, "version")}`));
