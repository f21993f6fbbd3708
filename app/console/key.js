// The API key. It lasts as long as the tab, and travels only in a header.

import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { capital } from "./format.js";

const SLOT = `separatrix-key:${location.pathname}`;
const forget = document.querySelector("#forget-key");
let asking = null;

export const currentKey = () => sessionStorage.getItem(SLOT);

/** Resolves to whether a key was given. Requests that are refused together share one question. */
export function askForKey(refusal) {
  asking ??= prompt(refusal).finally(() => (asking = null));
  return asking;
}

async function prompt({ status, message }) {
  const input = h("input", {
    type: "password",
    required: true,
    pattern: "[ -~]+",
    title: "Letters, digits and punctuation, without accents",
    autocomplete: "off",
  });
  const reason = status === 403 ? capital(message) : currentKey() && "That key was not accepted.";
  const content = [
    reason && h("p.notice.bad", { role: "alert" }, reason),
    h("p.muted", "On the server, ", h("code", "separatrix key"), " prints it. It is kept until this tab closes."),
    h("label.field", h("span", "Admin key"), input),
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
