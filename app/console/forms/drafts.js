// What was typed into a form, so that it is there again when the form is shown anew.

const drafts = new Map();

const propertyOf = (control) => (control.type === "checkbox" ? "checked" : "value");
const valueOf = (control) => control[propertyOf(control)];

/** Restores the edits that were made under `key`, and records new ones. Says if there were any. */
export function keepDraft(key, form) {
  if (!drafts.has(key)) drafts.set(key, new Map());
  const edits = drafts.get(key);
  const controls = [...form.querySelectorAll("[name]")];
  const restored = controls.filter((control) => {
    const value = edits.get(control.name);
    const isOffered = !control.options || [...control.options].some((option) => option.value === value);
    return edits.has(control.name) && isOffered && value !== valueOf(control);
  });
  for (const control of restored) {
    control[propertyOf(control)] = edits.get(control.name);
    control.closest("details")?.setAttribute("open", "");
  }
  const last = new Map(controls.map((control) => [control, valueOf(control)]));
  // All are looked at, since an edit can empty other fields.
  form.addEventListener("input", () => {
    for (const control of controls.filter((control) => valueOf(control) !== last.get(control))) {
      last.set(control, valueOf(control));
      edits.set(control.name, valueOf(control));
    }
  });
  return restored.length > 0;
}

export const forgetDraft = (key) => drafts.delete(key);
