// Modal questions. The browser's dialog traps focus, closes on Escape and gives focus back.

import { action } from "./actions.js";
import { h } from "./dom.js";

// A question about one page must not be answered on the next.
addEventListener("hashchange", () => document.querySelector("dialog")?.close());

/** Resolves to whether the user went ahead. If `work` fails, the dialog stays open and says why. */
export function ask(title, content, verb, { danger = false, work } = {}) {
  const failure = h("div");
  const onsubmit = action(failure, async () => {
    // What has been sent cannot be called back, so the dialog must not seem to.
    cancel.disabled = true;
    addEventListener("keydown", ignoreEscape);
    try {
      await work?.();
      dialog.close("yes");
    } finally {
      cancel.disabled = false;
      removeEventListener("keydown", ignoreEscape);
    }
  });
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const dialog = h("dialog", { "aria-label": title, oncancel: (event) => cancel.disabled && event.preventDefault() },
    h("form.stack", { onsubmit },
      h("h2", title),
      content,
      failure,
      h("div.row.end",
        cancel,
        h(danger ? "button.danger" : "button.primary", verb))));
  // The second half of the double click that opened it must not answer it.
  dialog.addEventListener("click", ignoreRepeatedClick, { capture: true });
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}

function ignoreEscape(event) {
  if (event.key === "Escape") event.preventDefault();
}

function ignoreRepeatedClick(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}
