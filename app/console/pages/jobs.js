// Training jobs: the list, and one job's progress.

import { action } from "../actions.js";
import { get, post } from "../api.js";
import { fill, h, update } from "../dom.js";
import { capital, duration, when, wholePercent } from "../format.js";
import { formOfJob } from "../forms/training.js";
import { problem } from "../messages.js";
import { currentState, inService } from "../releases.js";
import { amending } from "../remedies.js";
import { link, poll } from "../route.js";
import { badge, empty, heading, pager, table, tableRow, toast } from "../widgets.js";

const COLUMNS = ["Model", "Status", "Outcome", "Submitted", "#Took"];
const TONES = { queued: "plain", running: "accent", succeeded: "good", failed: "bad", cancelled: "plain" };
const PHASES = {
  queued: "Waiting for its turn",
  checking: "Checking the table",
  tuning: "Searching for the best settings",
  encoding: "Encoding the texts",
  validating: "Scoring on held-out rows",
  fitting: "Fitting on all rows",
  explaining: "Measuring each feature's importance",
};

const isActive = (job) => job.status === "queued" || job.status === "running";
const status = (job) => badge(capital(job.status), TONES[job.status]);
const phase = ({ progress }) => PHASES[progress.phase] ?? capital(progress.phase);
const took = (job) => (job.started_at ? duration(job.started_at, job.finished_at) : "–");
const reportOf = ({ name, version }) => link(`models/${name}`, { version });

// Polling meets one failure many times, and a screen reader should hear it once. That the
// service is gone is already said at the top of the page.
const reportIn = (outlet) => (error) => error.status === 0 || outlet.hasChildNodes() || fill(outlet, problem(error));

export async function jobsPage({ query, signal }) {
  const load = () => get("jobs", { query: { limit: 20, offset: query.offset ?? 0 }, signal });
  const page = await load();
  if (!page.total) {
    const train = h("a.button.primary", { href: link("train") }, "Train a model");
    return [heading("Jobs"), empty("No jobs yet", "Each training run will be listed here.", train)];
  }
  const [grid, pages, failure] = [table("Jobs", COLUMNS, []), h("div"), h("div")];
  const list = h("div.card.brief", grid, pages);
  const [body, rows] = [grid.querySelector("tbody"), new Map()];

  // Only what has changed is replaced, so the list keeps its scroll position and its focus.
  function show(page) {
    for (const [id, element] of rows) if (!page.jobs.some((job) => job.id === id)) element.remove();
    page.jobs.forEach((job, place) => {
      const cells = row(job);
      if (!rows.has(job.id)) rows.set(job.id, tableRow(COLUMNS, cells.map(() => null)));
      const element = rows.get(job.id);
      cells.forEach((content, index) => update(element.cells[index], content));
      if (body.rows[place] !== element) body.insertBefore(element, body.rows[place] ?? null);
    });
    update(pages, pager(page));
    fill(failure);
    return page.jobs.some(isActive);
  }

  if (show(page)) poll(signal, 1000, async () => show(await load()), reportIn(failure));
  return [heading("Jobs", "Training runs, the newest first."), failure, list];
}

const row = (job) => [
  h("a", { href: link(`jobs/${job.id}`) }, job.names.join(", ")),
  status(job),
  isActive(job)
    ? `${phase(job)}, ${wholePercent(job.progress.fraction)}`
    : job.cause ?? job.error ?? h("div.row", job.models.map((model) =>
        h("a.unbroken", { href: reportOf(model) }, `${model.name} v${model.version}`))),
  h("span.unbroken", when(job.created_at)),
  took(job),
];

export async function jobPage(id, { query, signal }) {
  const path = `jobs/${encodeURIComponent(id)}`;
  const first = await get(path, { signal });
  const [state, ending, failure] = [h("div.row", { role: "status" }), h("div.stack"), h("div")];
  const bar = h("progress", { max: 1, "aria-label": "Training progress" });
  const clock = h("span.muted");
  const cancel = h("button", { onclick: action(failure, async () => show(await post(`${path}/cancel`))) }, "Cancel training");
  const controls = h("div.row.apart", h("span.muted", "You can leave this page; training goes on."), cancel);
  let said = null;

  function show(job) {
    const active = isActive(job);
    const saying = `${job.status} ${job.progress.phase}`;
    // A screen reader hears each phase once, and not each step of the bar.
    if (said !== saying) fill(state, status(job), active && h("strong", phase(job)));
    said = saying;
    bar.value = job.progress.fraction;
    bar.hidden = controls.hidden = !active;
    clock.textContent = active ? wholePercent(job.progress.fraction) : job.started_at ? `After ${took(job)}` : "";
    if (!active) fill(ending, outcome(job));
    return active;
  }

  async function follow() {
    const job = await get(path, { signal });
    fill(failure);
    await openReport(job, signal);
    return show(job);
  }

  if (show(first)) poll(signal, 300, follow, reportIn(failure));
  // A job that was just submitted can finish before this page first asks about it.
  else if (query.then === "report") await openReport(first, signal);
  return [
    heading(`Training ${first.names.join(", ")}`, `Submitted ${when(first.created_at)}`),
    h("div.card", h("div.row.apart", state, clock), bar, controls, ending),
    failure,
  ];
}

async function openReport({ models }, signal) {
  if (models.length !== 1) return;
  const [{ name, version, release }] = models;
  const model = await currentState(name, signal);
  toast(`Version ${version} of ${name} is trained${release.live ? "" : ", and was kept out of service"}. ${inService(model)}`);
  location.replace(reportOf(models[0]));
}

function outcome(job) {
  if (job.status === "succeeded") {
    if (!job.models.length) return h("p", "The versions that it made have since been deleted.");
    return h("div.row", job.models.map((model) =>
      h("a.button.primary", { href: reportOf(model) }, `See ${model.name} v${model.version}`)));
  }
  const form = formOfJob.get(job.id);
  return [
    job.status === "failed" ? problem({ ...job, message: job.error }, null, amending(form)) : h("p", "No version was made. The table is still stored."),
    h("div.row", h("a.button.primary", { href: form ?? link("train") }, "Train again")),
  ];
}
