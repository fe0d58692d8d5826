// Narrows a list to the tasks that finished between two times.
/** @import { Query } from "./api.js" */
import { h, valueOf } from "./dom.js";
import { clearFieldErrors, inField, showFieldErrors } from "./fielderrors.js";
import { local } from "./format.js";
import { go, here } from "./links.js";
import { field, input } from "./parts.js";
import { readWhen } from "./when.js";

/** @param {string} [time] It comes from the address, and so may be anything. */
function shown(time = "") {
  if (Number.isNaN(Date.parse(time))) return time;
  const { day, second, zone } = local(time);
  return `${day} ${second} ${zone}`;
}

/** @param {Event} event */
function submit(event) {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.currentTarget);
  const read = (/** @type {string} */ name) => valueOf(form, name) && inField(name, () => new Date(readWhen(valueOf(form, name)).at).toISOString());
  clearFieldErrors(form);
  try {
    go(here({ from: read("from"), before: read("before") }));
  } catch (error) {
    showFieldErrors(form, error);
  }
}

/** @param {Query} filter */
export const finishRange = ({ finished_from: from, finished_before: before }) => h("form", { class: "filters range", submit },
  field("Finished from", input("from", { value: shown(from), placeholder: "-2h" })),
  field("Finished before", input("before", { value: shown(before), placeholder: "2030-01-02 15:04" })),
  h("button", {}, "Show"));
