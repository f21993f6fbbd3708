// Importing a version that was exported. It stays out of service until it is promoted.

import { formOf, modelPath, post } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { field, nameInput } from "../forms/controls.js";
import { dropZone } from "../forms/drop.js";
import { OPTIONS } from "../forms/options.js";
import { currentState, inService } from "../releases.js";
import { go, link } from "../route.js";
import { toast } from "../widgets.js";

export const importButton = (modelName) => h("button", { onclick: () => importVersion(modelName) }, "Import a version");

function importVersion(modelName) {
  const [name, chosen] = [nameInput(modelName), h("p", { role: "status", hidden: true })];
  let file = null;

  function take(dropped) {
    file = dropped;
    Object.assign(chosen, { hidden: false, textContent: `The file is ${file.name}.` });
    name.value ||= file.name.replace(/(-v?\d+)?\.zip$/, "");
  }

  async function work() {
    if (!file) throw new Error("Choose the file to import.");
    const added = await post(`${modelPath(name.value)}/versions`, formOf({ promote: false, file }));
    toast(`Imported as version ${added.version}. ${inService(await currentState(added.name))}`);
    go(link(`${modelPath(added.name)}/versions`));
  }

  const content = [
    dropZone("Drop an exported version", "A zip file from Export, or from Python", take),
    chosen,
    field(OPTIONS.name.label, name, "A name that exists gets a new version. It stays out of service until you promote it."),
  ];
  ask("Import a version", content, "Import", { work });
}
