// Dropped files. One that lands anywhere goes to the nearest part of the page that takes files.

import { h } from "../dom.js";
import { toast } from "../widgets.js";

const takers = new WeakMap();

export function takesFiles(element, onFile) {
  takers.set(element, onFile);
  element.classList.add("takes-files");
  return element;
}

/** A real file input, stretched unseen over the zone, serves the keyboard and the pointer. */
export function dropZone(label, hint, onFile) {
  const onchange = () => {
    const [file] = input.files;
    input.value = "";
    if (file) onFile(file);
  };
  const input = h("input", { type: "file", "aria-label": label, onchange });
  const choose = h("span.button", { "aria-hidden": "true" }, "Choose a file");
  return takesFiles(h("div.drop", h("strong", label), h("span.muted", hint), choose, input), onFile);
}

const takerFor = ({ target }) =>
  target.closest?.(".takes-files") ?? (document.querySelector("dialog") ?? document).querySelector(".takes-files");

function highlight(taker) {
  for (const each of document.querySelectorAll(".takes-files")) each.classList.toggle("over", each === taker);
}

// Left to the browser, a dropped file would replace the console.
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  highlight(takerFor(event));
});
addEventListener("dragleave", () => highlight(null));
addEventListener("drop", (event) => {
  const [taker, { files }] = [takerFor(event), event.dataTransfer];
  if (!files.length) return;
  event.preventDefault();
  highlight(null);
  if (!taker) toast("This page takes no file.");
  else if (files.length > 1) toast("Drop one file at a time.");
  else takers.get(taker)(files[0]);
});
