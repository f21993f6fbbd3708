// The prediction for one typed row, with its reasons.

import { latest } from "../actions.js";
import { post, urlOf } from "../api.js";
import { bars, colour } from "../charts.js";
import { h } from "../dom.js";
import { percent, plural } from "../format.js";
import { keepDraft } from "../forms/drafts.js";
import { rowFields } from "../forms/row.js";
import { currentKey } from "../key.js";
import { titleOf, warnings } from "../messages.js";
import { MOST_REASONS, reasonOptions, reasons } from "../reasons.js";
import { badge, card, toast } from "../widgets.js";
import { fileCard, routeOf } from "./try-file.js";

const MOST_BARS = 10;
const TYPING_PAUSE = 250;

const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function tryTab({ version }) {
  const row = rowFields(version.features);
  const which = reasonOptions(version);
  const [answer, command] = [h("div.stack"), h("code")];
  // It stays in sight however long the form is.
  const [summary, cautions] = [h("output"), h("small.caution")];
  const form = h("form.stack",
    row.element,
    h("details", h("summary", "Choose the reasons"), which.element),
    h("div.answer-bar", h("button.primary", "Predict"), h("div", summary, cautions)));

  const predict = latest(answer, async (signal) => {
    try {
      const features = row.values();
      const missing = Object.values(features).includes(null) ? "fill" : undefined;
      const body = { model: version.name, version: version.version, explain: MOST_REASONS, ...which.values(), missing, features };
      command.textContent = curl(routeOf(version), body);
      const reply = await post(routeOf(version), { ...body, track: false }, { signal });
      summary.value = inShort(reply);
      // The form already says that an empty field is filled.
      const notices = reply.warnings.filter(({ code }) => code !== "missing_filled");
      cautions.textContent = [...new Set(notices.map(titleOf))].join(" · ");
      return [
        verdict(reply, version, warnings(notices)),
        reasons(reply.explanations[0], version.classes, { advice: "Change a value to see what it does.", sign: body.explain_sign }),
      ];
    } catch (error) {
      if (!signal.aborted) [summary.value, cautions.textContent, command.textContent] = ["No prediction", "", ""];
      throw error;
    }
  }, form);

  let pause;
  form.addEventListener("input", () => {
    clearTimeout(pause);
    pause = setTimeout(predict, TYPING_PAUSE);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    clearTimeout(pause);
    predict();
  });
  keepDraft(`try/${version.name}`, form);
  predict();

  const advice = `It names version ${version.version}. Without "version", it reaches whichever is in service.`;
  return [
    h("div.columns.side-by-side",
      card("One row", "It starts with typical values. An empty field is filled as in training.", form),
      card("Prediction", version.origin && `For the column ${version.origin.target}.`, answer)),
    card("The same from a terminal", currentKey() ? `${advice} Set KEY to your predict key or admin key first.` : advice,
      h("pre", { tabindex: 0 }, command),
      h("div.row", h("button", { onclick: () => copy(command) }, "Copy"))),
    fileCard(version),
  ];
}

function inShort({ predictions: [label], classes, probabilities }) {
  return probabilities ? `${label} (${percent(probabilities[0][classes.indexOf(label)])})` : String(label);
}

function verdict({ predictions, confident, classes, probabilities }, { positive, threshold }, notices) {
  const rows = (probabilities?.[0] ?? []).map((share, index) => ({ label: classes[index], share, text: percent(share), tint: colour(index) }));
  return [
    h("strong.figure", predictions[0]),
    notices,
    confident && h("div.row", confident[0] ? badge("Confident", "good") : badge("Unsure", "warn")),
    rows.length > 0 && bars(rows.sort((a, b) => b.share - a.share).slice(0, MOST_BARS)),
    threshold !== null && h("small.muted", `This version predicts “${positive}” from ${percent(threshold)}.`),
    rows.length > MOST_BARS && h("p.muted", `And ${plural(rows.length - MOST_BARS, "less likely class", "less likely classes")}.`),
  ];
}

function curl(route, body) {
  return [
    `curl ${shellQuoted(urlOf(route).href)}`,
    currentKey() && '-H "X-API-Key: $KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${shellQuoted(JSON.stringify(body))}`,
  ].filter(Boolean).join(" \\\n  ");
}

async function copy(element) {
  try {
    await navigator.clipboard.writeText(element.textContent);
    toast("Copied.");
  } catch {
    // Over plain HTTP a page has no clipboard.
    getSelection().selectAllChildren(element);
    toast("Selected. Press Ctrl+C or ⌘C to copy it.");
  }
}
