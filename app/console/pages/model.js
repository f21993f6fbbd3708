// The frame around a model's tabs, which settles the version that they show.

import { get, modelPath, versionPath } from "../api.js";
import { h } from "../dom.js";
import { methods, plural } from "../format.js";
import { select } from "../forms/controls.js";
import { role } from "../releases.js";
import { reportTab } from "../report/report.js";
import { go, link } from "../route.js";
import { heading } from "../widgets.js";
import { driftTab } from "./drift.js";
import { evaluateTab } from "./evaluate.js";
import { feedbackTab } from "./feedback.js";
import { labelTab, suspectsTab } from "./label.js";
import { retrainTab } from "./retrain.js";
import { tryTab } from "./try.js";
import { versionsTab } from "./versions.js";

// A page with no title has no tab of its own, and may name the one that it belongs under.
const TABS = new Map([
  ["report", ["Report", reportTab]],
  ["try", ["Try it", tryTab]],
  ["evaluate", ["Evaluate", evaluateTab]],
  ["versions", ["Versions", versionsTab]],
  ["drift", ["Drift", driftTab]],
  ["feedback", ["Feedback", feedbackTab]],
  ["label", [null, labelTab, "feedback"]],
  ["suspects", [null, suspectsTab, "feedback"]],
  ["retrain", [null, retrainTab]],
]);
const VERSIONS_A_PAGE = 12;

export async function modelPage(name, tab, { query, signal }) {
  if (!TABS.has(tab)) tab = "report";
  const paging = { limit: VERSIONS_A_PAGE, offset: Number(query.offset ?? 0) };
  const model = await get(modelPath(name), { query: paging, signal });
  const wanted = query.version ?? model.live_version ?? model.versions.at(-1)?.version;
  const listed = model.versions.find(({ version }) => version === Number(wanted));
  const version = listed ?? (await get(versionPath({ name, version: wanted }), { signal }));
  const { origin } = version;

  const choices = [...(listed ? [] : [version]), ...model.versions].reverse().map(({ version }) => [
    version,
    [`Version ${version}`, role(model, version)].filter(Boolean).join(" · "),
  ]);
  const picker = select(choices, version.version, {
    id: "version",
    "aria-label": "Version",
    onchange: () => go(link(`models/${name}/${tab}`, { ...query, remedy: null, amend: null, version: picker.value })),
  });
  const lead = [
    origin && `Predicts ${origin.target}`,
    methods(version),
    plural(version.rows, "row"),
    plural(version.features.length, "feature"),
  ];
  return [
    heading(name, lead.filter(Boolean).join(" · "),
      picker,
      tab !== "retrain" && h("a.button", { href: link(`models/${name}/retrain`, { version: version.version }) }, "Retrain")),
    h("nav.tabs", { "aria-label": "Model" },
      [...TABS].map(([key, [title]]) =>
        title && h("a", {
          id: `tab-${key}`,
          href: link(`models/${name}/${key}`, { version: query.version }),
          "aria-current": key === (TABS.get(tab)[2] ?? tab) && "page",
        }, title))),
    await TABS.get(tab)[1]({ model, version, paging, query, signal }),
  ];
}
