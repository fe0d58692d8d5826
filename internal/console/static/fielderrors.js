// Puts an error beside the field that it is about, in the form's words.
// An error names its field as the API's do: "retry.max_attempts: is 0; …". A control answers to its name, and to those in data-also.
import { h, visible } from "./dom.js";

const namesField = /^([a-z_.\d]+)(?:\[(\d+)\]| \(([^)]+)\))?(?:, [a-z_.]+)*: (.*)$/s;

/** Names the field in whatever read throws. @template T @param {string} name @param {() => T} read */
export function inField(name, read) {
  try {
    return read();
  } catch (error) {
    throw new Error(`${name}: ${/** @type {Error} */ (error).message}`);
  }
}

/** @param {HTMLFormElement} form */
export function clearFieldErrors(form) {
  for (const each of form.querySelectorAll(".field .error")) each.remove();
  for (const each of form.querySelectorAll("[aria-invalid]")) each.removeAttribute("aria-invalid");
}

/** Returns the errors that belong to no field. @param {HTMLFormElement} form @param {unknown} thrown @returns {unknown[]} */
export function showFieldErrors(form, thrown) {
  const controls = /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll(".field > [name]")]).filter((each) => !each.closest("[hidden]"));
  const labelOf = (/** @type {Element} */ control) => control.parentElement?.firstChild?.textContent ?? "";
  const others = (thrown instanceof AggregateError ? thrown.errors : [thrown]).filter((error) => {
    const [, name, index, part, complaint] = namesField.exec(error?.message) ?? [];
    const control = controls.find((each) => each.name === name || each.dataset.also?.split(" ").includes(name));
    if (!control) return true;
    const reworded = complaint.replace(/(?<=\s)[a-z]+_[a-z_]+\b/g, (word) => {
      const other = controls.find((each) => each.name.split(".").includes(word));
      return other ? `“${labelOf(other)}”` : word;
    });
    const which = index ? `, number ${Number(index) + 1}` : part ? ` (${part})` : "";
    control.ariaInvalid = "true";
    control.after(h("small", { class: "error", role: "alert" }, `${labelOf(control)}${which}: `, visible(reworded)));
    return false;
  });
  controls.find((each) => each.ariaInvalid)?.focus();
  return others;
}
