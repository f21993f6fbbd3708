// Modal questions. The browser's dialog traps focus, closes on Escape and gives focus back.

import { h } from "./dom.js";

// A question about one page must not be answered on the next.
addEventListener("hashchange", () => document.querySelector("dialog")?.close());

/** Resolves to whether the user went ahead. */
export function ask(title, content, verb, { danger = false } = {}) {
  const onsubmit = (event) => {
    event.preventDefault();
    dialog.close("yes");
  };
  const dialog = h("dialog", { "aria-label": title },
    h("form.stack", { onsubmit },
      h("h2", title),
      content,
      h("div.row.end",
        h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
        h(danger ? "button.danger" : "button.primary", verb))));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
