// The options that say how to read a file.

import { h } from "../dom.js";
import { optionField } from "./controls.js";
import { READING_OPTIONS } from "./options.js";

export const CHARACTER_NAMES = { ",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space" };

/** `given` are the options that are set. A data set adds what was guessed, and its sheets. */
export function readingOptions(given, { reading = {}, sheets = [] }, ...footer) {
  const fields = Object.entries(READING_OPTIONS).map(([name, { choices }]) => {
    if (name === "sheet" && sheets.length) choices = [["", "Automatic"], ...sheets.map((sheet) => [sheet, sheet])];
    const guess = name in given ? undefined : reading[name];
    const text = choices?.find(([value]) => value === String(guess))?.[1] ?? CHARACTER_NAMES[guess] ?? guess;
    const placeholder = text === undefined ? "Automatic" : `Automatic: ${text}`;
    return optionField(name, given[name], { placeholder, choices: choices?.with(0, ["", placeholder]) });
  });
  return h("details", { open: sheets.length > 1 },
    h("summary", "Change how the file is read"),
    h("div.stack", h("div.fields", fields), footer));
}
