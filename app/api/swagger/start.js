// Chooses the document, which is the general one or one model's, and shows it.
import { adapt, plugins } from "./plugins.js";

// The API is wherever this page is, so a proxy's path prefix needs no setting.
const base = new URL(".", location.href).href.replace(/\/$/, "");
const [nav, notice, features] = ["nav", "#notice", "#features"].map((s) => document.querySelector(s));
const nameBox = nav.querySelector("input");
const MOST_CATEGORIES = 12;
let swagger = null;
let latestLoad = 0;

const chosenModel = () => new URLSearchParams(location.search).get("model");
const givenKeys = () => swagger?.authSelectors.authorized().toJS() ?? {};

// The document, and why it lacks the model's features if it does.
async function fetchSpec(model) {
  const { bearer, "X-API-Key": key } = givenKeys();
  const headers = { Authorization: `Bearer ${bearer?.value ?? ""}`, "X-API-Key": key?.value ?? "" };
  if (!bearer) delete headers.Authorization; // A proxy may have its own use for it.
  const query = model ? `?${new URLSearchParams({ model })}` : "";
  try {
    const reply = await fetch(`${base}/openapi.json${query}`, { headers });
    const body = await reply.json();
    const askForKey = (cause) => `${cause}. Press Authorize to give it`;
    if (reply.status === 401) return { problem: askForKey(body.details[0].message) };
    if (!reply.ok) return { problem: body.error };
    return { spec: body, problem: body.info["x-needs-key"] && askForKey("they need a valid key") };
  } catch (error) {
    return { problem: `the request failed (${error.message})` };
  }
}

async function load() {
  const [model, turn] = [chosenModel(), ++latestLoad];
  let { spec, problem } = await fetchSpec(model);
  if (!spec && !swagger) ({ spec } = await fetchSpec(null));
  if (turn !== latestLoad) return;
  notice.hidden = !problem;
  notice.textContent = problem ? `The features of ${model ?? "the model"} are not shown: ${problem}.` : "";
  showFeatures(problem ? null : spec.components.schemas.Row);
  if (spec && !(problem && swagger)) show(spec);
}

// A new Swagger each time, since one that is given another document keeps the old examples.
function show(spec) {
  const keys = givenKeys();
  const domNode = document.createElement("div");
  document.getElementById("swagger").replaceChildren(domNode);
  nav.hidden = !("/models" in spec.paths); // `serve --model` has no console and no other model.
  Object.values(spec.paths).flatMap(Object.values).forEach(adapt);
  swagger = SwaggerUIBundle({
    spec: { ...spec, servers: [{ url: base }] },
    domNode,
    deepLinking: true,
    defaultModelsExpandDepth: 0, // Open, the list of schemas slows every click.
    validatorUrl: null,
    plugins: [reloadOnAuthorize, ...plugins],
  });
  swagger.authActions.restoreAuthorization({ authorized: keys });
}

const reloadOnAuthorize = {
  statePlugins: {
    auth: {
      wrapActions: {
        authorize: (original) => (schemes) => {
          const result = original(schemes);
          if (!notice.hidden) load();
          return result;
        },
      },
    },
  },
};

function showFeatures(row) {
  features.hidden = !row;
  if (!row) return;
  const lines = Object.entries(row.properties).map(([name, cell]) => {
    return [name, JSON.stringify(row.examples[0][name]), inWords(cell)];
  });
  const listed = lines.length;
  const sparse = row.additionalProperties.anyOf?.[0];
  if (sparse) lines.push(["Any other", "1", sparse.description]);
  features.querySelector("summary").textContent = `${row.title}: ${listed} feature${listed === 1 ? "" : "s"}${sparse ? " and others" : ""}`;
  const body = features.querySelector("tbody");
  body.replaceChildren();
  for (const line of lines) {
    const tr = body.appendChild(document.createElement("tr"));
    for (const text of line) tr.insertCell().textContent = text;
  }
}

function inWords(cell) {
  const choices = cell.anyOf ?? [cell];
  const known = choices[0].enum ?? [];
  const rest = known.length > MOST_CATEGORIES ? ` and ${known.length - MOST_CATEGORIES} more` : "";
  const words = known.length ? `One of ${known.slice(0, MOST_CATEGORIES).join(", ")}${rest}.` : cell.description;
  return choices.some(({ type }) => type === "null") ? `${words} It may be null.` : words;
}

// The page is not loaded again, since the key is only in its memory.
nav.querySelector("form").onsubmit = (event) => {
  event.preventDefault();
  const model = nameBox.value.trim();
  history.replaceState(null, "", model ? `docs?${new URLSearchParams({ model })}` : "docs");
  load();
};

const dark = matchMedia("(prefers-color-scheme: dark)");
dark.onchange = () => document.documentElement.classList.toggle("dark-mode", dark.matches);
dark.onchange();
nameBox.value = chosenModel() ?? "";
load();
