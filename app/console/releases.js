// Changing what is in service. Each change is asked about, and made only if the page is up to date.

import { get, modelPath, post, send, versionPath } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { capital } from "./format.js";
import { checkbox, field, ticked } from "./forms/controls.js";
import { numberIn, numberInput } from "./forms/numbers.js";
import { invalid } from "./messages.js";
import { go, link, refresh } from "./route.js";
import { toast } from "./widgets.js";

export function role({ live_version, canary }, version) {
  if (version === live_version) return "live";
  return version === canary?.version ? `canary, ${canary.percent}%` : null;
}

export function inService({ live_version, canary }) {
  if (!live_version) return "No version is in service.";
  if (!canary) return `Version ${live_version} is live.`;
  return `Version ${live_version} is live, and version ${canary.version} answers ${canary.percent}% of requests.`;
}

/** The gate's decision on a version, in the service's words. */
export const decision = ({ release }) => `${capital(release.message)}.`;

/** Why a version is out of service, if the gate kept it back and it has not been promoted since. */
export function keptBack(version) {
  const { release, warnings } = version;
  if (release.live || !warnings.some(({ code }) => code === release.reason)) return null;
  return h(`p.notice.${release.reason === "not_promoted" ? "plain" : "bad"}`, decision(version));
}

export const currentState = (name, signal) => get(modelPath(name), { query: { limit: 1 }, signal });

const serviceOf = ({ live_version, canary, rollback_version }) => JSON.stringify([live_version, canary, rollback_version]);

/** A release call, which the service refuses unless the version that the page shows is still live. */
async function guarded(method, model, route, body) {
  const query = { expected_version: model.live_version ?? undefined };
  return (await send(method, `${modelPath(model.name)}/${route}`, { query, body })).json();
}

/** Asks, and then runs `change`, which resolves to the model as it is afterwards. */
async function confirmed(model, { title, content, verb, change, then = refresh }) {
  // `expected_version` knows nothing of a canary, or of where a rollback would go.
  async function isOutdated() {
    const now = await currentState(model.name);
    if (serviceOf(now) === serviceOf(model)) return false;
    toast(`Nothing was changed, since there was another release after this page was opened. ${inService(now)}`);
    refresh();
    return true;
  }

  async function work() {
    if (await isOutdated()) return;
    try {
      toast(inService(await change()));
      then();
    } catch (error) {
      if (error.status !== 409 || !(await isOutdated())) throw error;
    }
  }

  await ask(title, content, verb, { work });
}

/** What else happens when `version` starts to answer requests. */
async function consequences(model, version) {
  const { changes } = await get(`${versionPath({ name: model.name, version })}/changes`);
  const { canary, live_version } = model;
  return [
    canary && canary.version !== version && h("p.notice.warn", `This ends the canary of version ${canary.version}.`),
    changes.length > 0 && h("p.notice.warn", `Callers of version ${live_version} may have to change: ${changes.join(", and ")}.`),
  ];
}

const replacing = ({ live_version }) => h("p", `It will answer every request${live_version ? `, in place of version ${live_version}` : ""}.`);

export async function promote(model, chosen) {
  const { version } = chosen;
  await confirmed(model, {
    title: `Promote version ${version}?`,
    content: [keptBack(chosen), replacing(model), await consequences(model, version)],
    verb: "Promote",
    change: () => guarded("PUT", model, "live", { version }),
  });
}

export const rollBack = async (model) =>
  confirmed(model, {
    title: `Roll back to version ${model.rollback_version}?`,
    content: [replacing(model), await consequences(model, model.rollback_version)],
    verb: "Roll back",
    change: () => guarded("POST", model, "rollback"),
  });

export const endCanary = (model) =>
  confirmed(model, {
    title: `End the canary of version ${model.canary.version}?`,
    content: h("p", `Version ${model.live_version} will answer every request.`),
    verb: "End it",
    change: () => guarded("DELETE", model, "canary"),
  });

export async function startCanary(model, chosen) {
  const { version } = chosen;
  const share = numberInput({ name: "canary", "data-whole": 100, value: model.canary?.percent ?? 10, required: true });

  function change() {
    const percent = numberIn(share);
    if (percent === null || percent < 0 || percent > 100) throw invalid(share, "Give a percentage from 0 to 100.");
    return guarded("PUT", model, "live", { canary: { version, percent } });
  }

  const content = [keptBack(chosen), field("Percent of requests", share, `Version ${model.live_version} answers the rest.`), await consequences(model, version)];
  await confirmed(model, { title: `Try version ${version} on live requests`, content, verb: "Start canary", change });
}

/** `cut` has the options for `/threshold`, and `change` ends a sentence on what they do. */
export async function useCut(model, source, cut, { title, change: difference }) {
  const goesLive = checkbox("promote", source.live);
  const effects = h("div.stack", { hidden: !source.live }, await consequences(model, source.version));
  goesLive.addEventListener("input", () => (effects.hidden = !goesLive.checked));
  let made = null;

  async function change() {
    const gate = { promote: goesLive.checked && "unless_worse", expected_version: model.live_version ?? 0 };
    made ??= await post(`${versionPath(source)}/threshold`, { ...cut, ...gate });
    return currentState(model.name);
  }

  const content = [
    h("p", `This makes a new version, which is version ${source.version} ${difference}.`),
    ticked(`Put it in service${model.live_version ? `, unless it is worse than version ${model.live_version}` : ""}`, goesLive),
    effects,
  ];
  const then = () => go(link(modelPath(model.name), { version: made.version }));
  await confirmed(model, { title, content, verb: "Make the version", change, then });
}
