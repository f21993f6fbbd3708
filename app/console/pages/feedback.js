// Learning from use: the log of predictions, how good they turned out, and the ways to label rows.

import { action } from "../actions.js";
import { get, modelPath, send } from "../api.js";
import { colour, dot, legend, line, linear, plot } from "../charts.js";
import { ask } from "../dialog.js";
import { h, svg } from "../dom.js";
import { capital, count, percent, plural, range, wholePercent } from "../format.js";
import { optionField, optionsIn, select } from "../forms/controls.js";
import { go, link, refresh } from "../route.js";
import { card, stat, table, toast } from "../widgets.js";

const PERIODS = [["day", "By day"], ["week", "By week"], ["month", "By month"]];
const VERDICTS = { ok: ["Holding up", "good"], decayed: ["Decayed", "bad"], insufficient_data: ["Too early to tell", "plain"] };
const LOG_OPTIONS = ["keep_days", "sample", "retrain_after"];
const MOST_DATES = 4;

export async function feedbackTab({ model, query, signal }) {
  const log = await get(`${modelPath(model.name)}/log`, { signal });
  const suspects = card("Labels that may be wrong", "Some training rows may have the wrong label. Go through those that the model doubts most.",
    h("div.row", h("a.button", { href: link(`models/${model.name}/suspects`, { version: query.version }) }, "Check training labels")));
  if (!log.enabled) {
    const lead = "Keep the rows that this model is asked about. You can then label the doubtful ones, see whether it still does well, and retrain on what you learned.";
    return [card("Learn from use", lead, h("p", "No rows are kept until you turn the log on."), logForm(log)), suspects];
  }
  const performance = await get(`${modelPath(model.name)}/performance`, { query: { period: query.period ?? "week" }, signal });
  return [logCard(log), log.predictions > 0 && performanceCard(performance, query), suspects];
}

function logForm(log) {
  const [path, failure] = [`${modelPath(log.model)}/log`, h("div")];
  const fields = h("div.fields", LOG_OPTIONS.map((name) => optionField(name, log[name])));
  const onsubmit = action(failure, async () => {
    const given = Object.entries(optionsIn(fields)).filter(([, value]) => value);
    await send("PUT", path, { body: Object.fromEntries(given.map(([name, value]) => [name, Number(value)])) });
    toast(log.enabled ? "The log's settings are saved." : "The log is on.");
    refresh();
  });
  async function turnOff() {
    const content = h("p", `This erases ${plural(log.predictions, "logged row")}, and the ${plural(log.labelled, "label")} among them. It cannot be undone.`);
    if (await ask("Turn the log off?", content, "Turn off and erase", { danger: true, work: () => send("DELETE", path) })) refresh();
  }
  const buttons = h("div.row",
    log.enabled ? [h("button", "Save"), h("button.quiet", { type: "button", onclick: turnOff }, "Turn the log off")] : h("button.primary", "Turn the log on"));
  const fold = (...content) => h("details", h("summary", "Settings of the log"), h("div.stack", content));
  return h("form.stack", { onsubmit }, log.enabled ? fold(fields, buttons) : [buttons, fold(fields)], failure);
}

function logCard(log) {
  const { model, predictions, labelled, new_outcomes: fresh, dropped } = log;
  const lead = predictions ? "Label rows here, or send outcomes by their prediction ID or key." : "It is on. Rows appear here once the model has been asked about some.";
  return card("The log", lead,
    h("div.stats.three", stat("Logged rows", count(predictions)), stat("Labelled", count(labelled)), stat("Not yet learned", count(fresh))),
    dropped > 0 && h("p.notice.warn", `${plural(dropped, "row")} could not be written, since the database was slow or full.`),
    log.retrain_error && h("p.notice.bad", `It could not retrain by itself: ${log.retrain_error}`),
    h("div.row",
      predictions > labelled && h("a.button.primary", { href: link(`models/${model}/label`) }, "Label rows"),
      labelled > 0 && h("a.button", { href: link(`models/${model}/retrain`, { outcomes: "true" }) }, "Retrain on outcomes"),
      !predictions && h("a.button", { href: link(`models/${model}/try`) }, "Predict for a file"),
      h("button", { id: "refresh", onclick: refresh }, "Refresh")),
    logForm(log));
}

// A period starts on a date in UTC, which is another day in some zones.
const dateOf = (start) => new Date(start).toLocaleDateString("en", { timeZone: "UTC", year: "numeric", month: "short", day: "numeric" });

function performanceCard({ model, period, status, message, estimate_note, periods }, query) {
  const [verdict, tone] = VERDICTS[status];
  const picker = select(PERIODS, period, {
    id: "period",
    "aria-label": "Period",
    onchange: () => go(link(`models/${model}/feedback`, { ...query, period: picker.value })),
  });
  return card("Performance", "By the date of the prediction.",
    h(`p.notice.${tone}`, h("strong", verdict), `${capital(message)}.`),
    h("div.row.end", picker),
    periods.length > 1 && trend(periods),
    table("Performance by period", ["From", "#Rows", "#Labelled", "#Accuracy", "#Estimate"],
      periods.toReversed().map(({ start, predictions, share_labelled, score, interval, estimate }) => [
        dateOf(start), count(predictions), wholePercent(share_labelled),
        [percent(score), interval && h("small.muted", range("accuracy", interval))], percent(estimate),
      ])),
    h("small.muted", estimate_note.replace("`estimate`", "The estimate")));
}

function trend(periods) {
  const known = (name) => periods.map((each, index) => [index, each[name]]).filter(([, value]) => value !== null);
  const lowest = Math.min(0.95, ...periods.flatMap(({ interval, estimate }) => [interval?.[0] ?? 1, estimate ?? 1]));
  const ticks = periods.map(({ start }, index) => [index, dateOf(start).split(",")[0]]).filter(([index]) => index % Math.ceil(periods.length / MOST_DATES) === 0);
  const across = { title: "", low: -0.5, high: periods.length - 0.5, ticks };
  return [
    plot("Accuracy and its estimate in each period. The table has the values.", across, linear("", Math.max(0, lowest - 0.02), 1, wholePercent, 0.01),
      (x, y) => [
        known("interval").map(([index, [low, high]]) => svg("line.guide", { x1: x(index), x2: x(index), y1: y(low), y2: y(high) })),
        ["score", "estimate"].map((name, series) => {
          const points = known(name).map(([index, value]) => [x(index), y(value)]);
          return [line(points, colour(series)), points.map((point) => dot(...point, colour(series)))];
        }),
      ], 200),
    legend([["Accuracy, with its 95% interval", colour(0)], ["Estimate, with no labels", colour(1)]]),
  ];
}
