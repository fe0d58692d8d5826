// Postpones, cancels, runs or replays the tasks that meet a filter.
/** @import { Operation, Page, State } from "../types.js" */
import { form, needing } from "../actions.js";
import { getQueue } from "../api.js";
import { preview } from "../bulk.js";
import { h, valueOf } from "../dom.js";
import { inField } from "../fielderrors.js";
import { word } from "../format.js";
import { here, queueLink } from "../links.js";
import { card, field, heading, input, notice, stateTones } from "../parts.js";
import { filterOf } from "../tasklist.js";
import { readDuration, readWhen } from "../when.js";

const actions = { POSTPONE: "Postpone", CANCEL: "Cancel", RUN: "Run now", REPLAY: "Replay" };

/** @param {URLSearchParams} query @param {string} queue @returns {Promise<Page>} */
export async function bulkPage(query, queue) {
  await getQueue(queue);
  const { state, id_prefix: prefix, id_contains: part, last_error: error = "", changed_by: operation, order_by: order } = filterOf(query);
  const chosen = state === "DEAD" ? "REPLAY" : "POSTPONE";
  const lost = [part && "by any part of an id, only by its start", operation && "by the operation that changed a task",
    order === "finished_at" && "by when a task finished"].filter(Boolean);
  const by = h("div", { class: "fields", hidden: chosen !== "POSTPONE" }, field("Later by", input("by", { placeholder: "2h" }), "Added to each task's time."));
  const choices = Object.entries(actions).map(([value, label]) =>
    h("label", {}, h("input", { type: "radio", name: "action", value, checked: value === chosen, change: () => by.hidden = value !== "POSTPONE" }), label));
  const states = ["", ...Object.keys(stateTones)].map((value) => h("option", { value, selected: value === state }, value ? word(value) : "Any that the action applies to"));
  const timeHint = "As in 2030-01-02 15:04, +30m or -2h.";
  const body = [
    heading({ title: "Change many tasks", queue, lead: "Nothing changes until you have seen the count and a sample." }),
    lost.length > 0 && notice("warn", "These may not be the tasks that you listed", `A bulk change cannot select ${lost.join(", nor ")}.`),
    card("Action", h("div", { class: "choice", role: "radiogroup", "aria-label": "Action" }, choices), by),
    card("Tasks", h("span", { class: "muted" }, "Those that meet every field that is filled in"), h("div", { class: "fields" },
      field("State", h("select", { name: "filter.state" }, states)),
      field("Id starts with", input("filter.id_prefix", { value: prefix || part }), "From its first character. Case matters."),
      field("Due from", input("filter.due_from"), timeHint),
      field("Due before", input("filter.due_before"), timeHint),
      h("div", { class: "wide" }, field("Last error", input("filter.last_error", { value: error }), "All of it, or the name of a group of dead letters.")))),
  ];
  const buttons = [h("a", { class: "button", href: queueLink(queue) }, "Go back"), needing("bulk", h("button", { class: "primary" }, "Preview"))];
  const element = form({ class: "narrow" }, body, buttons, (filled) => preview({ queue, ...read(filled, error) }));
  keepInAddress(element, query);
  return { title: "Change many tasks", body: element };
}

/** Fills the form from the address, and writes each edit there, for Back and Reload. @param {HTMLFormElement} element @param {URLSearchParams} query */
function keepInAddress(element, query) {
  for (const [name, value] of new URLSearchParams(query.get("form") ?? "")) {
    const control = element.elements.namedItem(name);
    if (control && "value" in control) control.value = value;
  }
  element.querySelector("input:checked")?.dispatchEvent(new Event("change"));
  element.addEventListener("input", () => {
    const typed = new URLSearchParams([...new FormData(element)].map(([name, value]) => [name, String(value)]));
    history.replaceState(history.state, "", here({ form: String(typed) }));
  });
}

/** @param {HTMLFormElement} filled @param {string} listedError The last error that the form started with. */
function read(filled, listedError) {
  // It must match exactly, and a field loses line breaks and the space around its text.
  const error = valueOf(filled, "filter.last_error"), untouched = error === listedError.replace(/[\r\n]/g, "").trim();
  const action = /** @type {Operation["action"]} */ (valueOf(filled, "action"));
  const time = (/** @type {string} */ name) => valueOf(filled, name) ? inField(name, () => new Date(readWhen(valueOf(filled, name)).at).toISOString()) : undefined;
  const by = () => {
    if (!valueOf(filled, "by")) throw new Error("is needed; give a duration, as in 2h");
    return `${readDuration(valueOf(filled, "by").replace(/^\+/, ""))}ms`;
  };
  return {
    action,
    by: action === "POSTPONE" ? inField("by", by) : undefined,
    filter: {
      state: /** @type {State} */ (valueOf(filled, "filter.state")) || undefined,
      id_prefix: valueOf(filled, "filter.id_prefix"),
      due_from: time("filter.due_from"),
      due_before: time("filter.due_before"),
      last_error: untouched ? listedError : error,
    },
  };
}
