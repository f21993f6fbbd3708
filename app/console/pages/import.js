// Importing a version that was exported.

import { formOf, modelPath, post } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { field, nameInput, optionField, optionsIn } from "../forms/controls.js";
import { dropZone } from "../forms/drop.js";
import { OPTIONS } from "../forms/options.js";
import { currentState, inService } from "../releases.js";
import { go, link } from "../route.js";
import { toast } from "../widgets.js";

export const importButton = (modelName) => h("button", { onclick: () => importVersion(modelName) }, "Import a version");

function importVersion(modelName) {
  const [name, chosen] = [nameInput(modelName), h("p", { role: "status", hidden: true })];
  const promote = optionField("promote");
  let [file, suggested] = [null, ""];

  function take(dropped) {
    file = dropped;
    Object.assign(chosen, { hidden: false, textContent: `The file is ${file.name}.` });
    // A name that the user chose stays, and one that came from another file does not.
    if (["", suggested].includes(name.value)) name.value = suggested = file.name.replace(/(-v?\d+)?\.zip$/, "");
  }

  async function work() {
    if (!file) throw new Error("Choose the file to import.");
    const added = await post(`${modelPath(name.value)}/versions`, formOf({ ...optionsIn(promote), file }));
    toast(`Imported as version ${added.version}. ${inService(await currentState(added.name))}`);
    // The report says why a version was kept back.
    go(added.live ? link(`${modelPath(added.name)}/versions`) : link(modelPath(added.name), { version: added.version }));
  }

  const content = [
    dropZone("Drop an exported version", "A zip file from Export, or from Python", take),
    chosen,
    field(OPTIONS.name.label, name, "A name that exists gets a new version."),
    promote,
  ];
  ask("Import a version", content, "Import", { work });
}
