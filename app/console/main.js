// Shows the page that the address names.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { problem } from "./messages.js";
import { jobPage, jobsPage } from "./pages/jobs.js";
import { modelPage } from "./pages/model.js";
import { modelsPage } from "./pages/models.js";
import { trainPage } from "./pages/train.js";
import { here, link, refresh } from "./route.js";
import { empty, heading, loading } from "./widgets.js";

const HEALTH_CHECK_PAUSE = 5000;

const main = document.querySelector("main");
let visit = null;

function pageAt([section = "models", id, tab], context) {
  if (section === "models") return id ? modelPage(id, tab, context) : modelsPage(context);
  if (section === "jobs") return id ? jobPage(id, context) : jobsPage(context);
  if (section === "train") return trainPage(context);
  return [heading("Page not found"), empty("There is nothing at this address", null, allModels())];
}

const allModels = () => h("a.button", { href: link("models") }, "See all models");

const failure = (error) => [
  heading(error.status === 404 ? "Not found" : "This page could not be shown"),
  problem(error),
  h("div.row", h("button.primary", { id: "retry", onclick: refresh }, "Try again"), allModels()),
];

async function show() {
  const isFirst = !visit;
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const { parts, query } = here();
  for (const item of document.querySelectorAll(".top nav a")) {
    item.ariaCurrent = item.hash === link(parts[0] ?? "models") ? "page" : null;
  }
  // A quick page replaces the last one without a flash of spinner.
  const slow = setTimeout(() => signal.aborted || fill(main, loading("Loading…")), 250);
  const page = await Promise.resolve(pageAt(parts, { query, signal })).catch(failure);
  clearTimeout(slow);
  if (signal.aborted) return;
  const focused = document.activeElement.id;
  fill(main, page);
  document.title = `${main.querySelector("h1").textContent} · Separatrix`;
  if (isFirst) return;
  const again = focused && document.getElementById(focused);
  (again || main).focus({ preventScroll: true });
  if (!again) scrollTo(0, 0);
}

addEventListener("hashchange", show);
document.querySelector("#skip").addEventListener("click", () => main.focus());
addEventListener("reconnect", () => document.querySelector("#retry") && refresh());
// Any request shows or clears the notice that the service is gone, so an idle page makes one.
setInterval(() => document.hidden || get("health").catch(() => {}), HEALTH_CHECK_PAUSE);
show();
