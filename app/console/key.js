// The API key. It lasts as long as the tab, and travels only in a header.

import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { capital } from "./format.js";

const SLOT = `separatrix-key:${location.pathname}`;
const forget = document.querySelector("#forget-key");
let asking = null;

export const currentKey = () => sessionStorage.getItem(SLOT);

/** Why a request for `path` got a 401, given the key that it had, if any. */
export function keyRefusal(path, sentKey) {
  const variables = path.startsWith("predict") ? "SEPARATRIX_PREDICT_KEY or SEPARATRIX_ADMIN_KEY" : "SEPARATRIX_ADMIN_KEY";
  return `${sentKey ? "That key is wrong" : "No key was given"}. This needs the key that the server has in ${variables}.`;
}

/** Resolves to whether a key was given. Requests that are refused together share one question. */
export function askForKey(refusal) {
  asking ??= prompt(refusal).finally(() => (asking = null));
  return asking;
}

async function prompt({ message }) {
  const input = h("input", {
    type: "password",
    required: true,
    pattern: "[ -~]+",
    title: "Letters, digits and punctuation, without accents",
    autocomplete: "off",
  });
  const content = [
    currentKey() ? h("p.notice.bad", { role: "alert" }, capital(message)) : h("p", capital(message)),
    h("p.muted", "On the server, ", h("code", "separatrix key"), " prints the admin key. It is kept until this tab closes."),
    h("label.field", h("span", "Key"), input),
  ];
  if (!(await ask("This service needs a key", content, "Continue"))) return false;
  sessionStorage.setItem(SLOT, input.value.trim());
  forget.hidden = false;
  return true;
}

forget.hidden = !currentKey();
forget.addEventListener("click", () => {
  sessionStorage.removeItem(SLOT);
  location.reload();
});
