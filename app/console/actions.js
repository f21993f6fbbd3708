// Work that the user starts, and where its result or its failure goes.

import { fill } from "./dom.js";
import { problem } from "./messages.js";

/** An event handler that runs `work` once at a time, and puts its failure in `outlet`. */
export function action(outlet, work) {
  return async (event) => {
    event.preventDefault();
    const control = event.submitter ?? event.currentTarget;
    const form = control.closest("form");
    // Not `disabled`, which would drop the keyboard's focus.
    if (control.ariaDisabled || event.detail > 1) return;
    control.ariaDisabled = "true";
    fill(outlet);
    unmark(form);
    try {
      await work();
    } catch (error) {
      fill(outlet, problem(error, form));
      outlet.scrollIntoView({ block: "nearest" });
      form?.querySelector("[aria-invalid]")?.focus();
    } finally {
      control.ariaDisabled = null;
    }
  };
}

/** A function that fills `outlet` with what `work` gives. A later call cancels an earlier one. */
export function latest(outlet, work, form) {
  let run = null;
  return async (...values) => {
    run?.abort();
    const { signal } = (run = new AbortController());
    outlet.ariaBusy = "true";
    unmark(form);
    const content = await work(signal, ...values).catch((error) => signal.aborted || problem(error, form));
    if (signal.aborted) return;
    outlet.ariaBusy = null;
    fill(outlet, content);
  };
}

export function unmark(form) {
  for (const control of form?.querySelectorAll("[aria-invalid]") ?? []) control.ariaInvalid = null;
}
