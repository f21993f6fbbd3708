// Calls to the public API, which is one folder up whatever path prefix a proxy adds.

import { askForKey, currentKey } from "./key.js";

export const urlOf = (path) => new URL(`../${path}`, import.meta.url);

export class ApiError extends Error {
  constructor(status, message, details = []) {
    super(message);
    Object.assign(this, { status, details });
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
  for (;;) {
    const key = currentKey();
    if (key) headers["X-API-Key"] = key;
    const reply = await fetch(url, { method, headers, body, signal }).catch((error) => {
      if (signal?.aborted) throw error;
      throw new ApiError(0, "The service did not answer. Check that it is running, then try again.");
    });
    if (reply.ok) return reply;
    const error = await errorOf(reply);
    const needsKey = reply.status === 401 || reply.status === 403;
    if (!needsKey || (key === currentKey() && !(await askForKey(error)))) throw error;
  }
}

async function errorOf(reply) {
  const { error, details } = await reply.json().catch(() => ({}));
  // A proxy's own error page is not in the API's shape.
  const message = typeof error === "string" ? error : `The server answered ${reply.status}.`;
  return new ApiError(reply.status, message, details);
}

export const get = async (path, options) => (await send("GET", path, options)).json();
export const post = async (path, body, options) =>
  (await send("POST", path, { body, ...options })).json();

export function formWith(file, fields = {}) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.set(name, value);
  form.set("file", file);
  return form;
}

export const modelPath = (name) => `models/${encodeURIComponent(name)}`;
export const versionPath = ({ name, version }) =>
  `${modelPath(name)}/versions/${encodeURIComponent(version)}`;
