// Where the user is. It all lives after the #, so the server has one page to serve.

export function here(address = location.hash) {
  const [path, query] = address.replace(/^#\/?/, "").split("?");
  return { parts: path.split("/").filter(Boolean), query: Object.fromEntries(new URLSearchParams(query)) };
}

export function link(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return `#/${path}${given.size ? `?${given}` : ""}`;
}

export const refresh = () => dispatchEvent(new Event("hashchange"));

export function go(hash) {
  if (hash === location.hash) refresh();
  else location.hash = hash;
}

/** Calls `step` again and again while it returns true and the user stays on the page. */
export async function poll(signal, milliseconds, step, onError) {
  for (let again = true; again; ) {
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
    if (signal.aborted) return;
    try {
      again = await step();
    } catch (error) {
      if (signal.aborted) return;
      onError(error);
      // A service that is restarting comes back; a refusal stands.
      again = error.status === 0 || error.status >= 500;
    }
  }
}
