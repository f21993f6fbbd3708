// Typed numbers. An input of type number drops a comma without a word, and so turns 0,4 into 4.

import { h } from "../dom.js";
import { invalid, labelOf } from "../messages.js";

const NUMBER = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i;
const MAY_BE_THOUSANDS = /^[-+]?[1-9]\d{0,2},\d{3}$/;

/** A phone's decimal keypad may have no minus sign, so `inputmode` can be overruled. */
export const numberInput = (attributes) => h("input", { inputmode: "decimal", autocomplete: "off", ...attributes });

/**
 * The number in a control, or in this part of its text; null if it is empty. Throws if in doubt.
 * A control with `data-whole`, which is the number that stands for 100%, also takes a percentage.
 */
export function numberIn(control, text = control.value.trim()) {
  if (!text) return null;
  const [{ whole }, percent] = [control.dataset, /^([^%]+?)\s*%$/.exec(text)];
  if (whole && percent) return Number(((numberIn(control, percent[1]) * whole) / 100).toPrecision(12));
  const decimal = text.replace(",", ".");
  const refusal = (why) => invalid(control, labelOf(control) + why);
  if (MAY_BE_THOUSANDS.test(text)) throw refusal(`: ${text} can be read in two ways. Write ${decimal} or ${text.replace(",", "")}.`);
  if (!NUMBER.test(text) || !Number.isFinite(Number(decimal))) throw refusal(" must be a number, such as 1250 or 0.5.");
  return Number(decimal);
}
