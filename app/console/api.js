// Calls to the public API, which is one folder up whatever path prefix a proxy adds.

import { setReachable } from "./connection.js";
import { askForKey, currentKey, keyRefusal } from "./key.js";

export const urlOf = (path) => new URL(`../${path}`, import.meta.url);

const GATEWAY_FAILURES = [502, 503, 504];
const LARGEST_PAGE = 200;

/** `status` is 0 if the service could not be reached. */
class ApiError extends Error {
  constructor(status, message, details = [], { cause, remedies } = {}) {
    super(message);
    Object.assign(this, { status, details, cause, remedies });
  }
}

/** The successful Response. `body` is a FormData, or a value to send as JSON. */
export async function send(method, path, { query = {}, body, accept, signal } = {}) {
  const url = urlOf(path);
  for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, value);
  const headers = { Accept: accept ?? "application/json" };
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  if (body instanceof FormData) await requireUnchanged(body.get("file"));
  for (;;) {
    const key = currentKey();
    if (key) headers["X-API-Key"] = key;
    const reply = await fetch(url, { method, headers, body, signal }).catch((error) => {
      if (signal?.aborted) throw error;
    });
    const error = reply?.ok ? null : await errorOf(reply);
    setReachable(error?.status !== 0);
    if (!error) return reply;
    if (error.status === 401) error.message = keyRefusal(path, key);
    const needsKey = error.status === 401 || error.status === 403;
    if (!needsKey || (key === currentKey() && !(await askForKey(error)))) throw error;
  }
}

/** A browser will not read a file that was saved again after it was chosen, and `fetch` does not say why. */
async function requireUnchanged(file) {
  await file?.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error(`${file.name} has been changed or moved since you dropped it. Drop it here again.`);
  });
}

async function errorOf(reply) {
  const { error, details, ...advice } = (await reply?.json().catch(() => null)) ?? {};
  if (typeof error === "string") return new ApiError(reply.status, error, reply.status === 401 ? [] : details, advice);
  // A proxy's own error page is not in the API's shape.
  if (reply && !GATEWAY_FAILURES.includes(reply.status)) return new ApiError(reply.status, `The server answered ${reply.status}.`);
  return new ApiError(0, "The service did not answer. Check that it is running, then try again.");
}

export const get = async (path, options) => (await send("GET", path, options)).json();
export const post = async (path, body, options) =>
  (await send("POST", path, { body, ...options })).json();

/** Every entry of a list that comes in pages, such as `models`. */
export async function getAll(list, signal) {
  const entries = [];
  for (;;) {
    const page = await get(list, { query: { limit: LARGEST_PAGE, offset: entries.length }, signal });
    entries.push(...page[list]);
    if (page[list].length < LARGEST_PAGE) return entries;
  }
}

/** Options as form fields, which the service gives their types. The empty ones are left out. */
export function formOf(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) if ((value ?? "") !== "") form.set(name, value);
  return form;
}

export const modelPath = (name) => `models/${encodeURIComponent(name)}`;
export const versionPath = ({ name, version }) =>
  `${modelPath(name)}/versions/${encodeURIComponent(version)}`;
