// Keeps a form's unsaved edits while its user is on another page. They may hold secrets, so they stay in memory.

/** The edited controls, by the form's name. @type {Map<string, {edits: HTMLInputElement[], version?: string}>} */
const drafts = new Map();

/** @param {string} name */
export const draftOf = (name) => drafts.get(name);

/** @param {string} name */
export const dropDraft = (name) => drafts.delete(name);

export const dropDrafts = () => drafts.clear();

/**
 * Puts the earlier edits into a form, over whatever its other fields now hold, and keeps the edits to come.
 * @param {string} name @param {HTMLFormElement} form @param {string} [version] Of what the form was made from.
 */
export function keepDraft(name, form, version) {
  const controls = /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll("[name]")]);
  const save = () => {
    const edits = controls.filter((each) => each.value !== each.defaultValue && !isSwitch(each) || each.checked !== each.defaultChecked);
    if (edits.length) drafts.set(name, { edits, version });
    else drafts.delete(name);
  };
  for (const edit of drafts.get(name)?.edits ?? []) {
    const control = controls.find((each) => each.name === edit.name && (!isSwitch(each) || each.value === edit.value));
    if (!control) continue;
    Object.assign(control, isSwitch(control) ? { checked: edit.checked } : { value: control.type === "textarea" ? mergeLines(edit, control.value) : edit.value });
    if (control.checked) control.dispatchEvent(new Event("change"));
  }
  form.addEventListener("input", save);
  save();
}

/** Each line is a setting of its own, so an edit takes away and adds only its own lines. @param {HTMLInputElement} edit @param {string} present */
function mergeLines({ defaultValue: base, value }, present) {
  if (present === base) return value;
  const [before, mine, theirs] = [base, value, present].map((text) => text.split("\n").map((line) => line.trim()).filter(Boolean));
  const kept = theirs.filter((line) => mine.includes(line) || !before.includes(line));
  return [...new Set([...kept, ...mine.filter((line) => !before.includes(line))])].join("\n");
}

/** @param {HTMLInputElement} control */
const isSwitch = ({ type }) => type === "checkbox" || type === "radio";

addEventListener("beforeunload", (event) => {
  if (drafts.size) event.preventDefault();
});
