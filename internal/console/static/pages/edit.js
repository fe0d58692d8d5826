// Creates, edits and deletes a queue.
/** @import { Page, Queue } from "../types.js" */
import { button, confirm, form, toast } from "../actions.js";
import { deleteQueue, getQueue, putQueue } from "../api.js";
import { h, valueOf } from "../dom.js";
import { go, queueLink } from "../links.js";
import { field, heading, input } from "../parts.js";
import { readSettings, settingsFields } from "../settings.js";

/** @returns {Promise<Page>} */
export async function newPage() {
  /** @type {Queue} */
  const blank = { name: "", retry: {} };
  const nameField = h("section", { class: "card" }, h("div", { class: "fields" },
    field("Name", input("name", { required: true, placeholder: "order-timeout", "data-focus": true }), "Letters, digits, dots, underscores and hyphens.")));
  const buttons = [h("a", { class: "button", href: "#/" }, "Go back"), h("button", { class: "primary" }, "Create queue")];
  const body = form({ class: "narrow" }, [heading({ title: "New queue" }), nameField, settingsFields(blank)], buttons, async (filled) => {
    const name = valueOf(filled, "name");
    await save(readSettings(filled, { ...blank, name }), `name: there is already a queue ${name}; choose another name, or edit that one`);
  });
  return { title: "New queue", body };
}

/** @param {URLSearchParams} _ @param {string} name @returns {Promise<Page>} */
export async function editPage(_, name) {
  const queue = await getQueue(name);
  const top = heading({ title: "Edit queue", queue: name, actions: button("Delete…", () => remove(name), "danger") });
  const buttons = [h("a", { class: "button", href: queueLink(name) }, "Go back"), h("button", { class: "primary" }, "Save changes")];
  const body = form({ class: "narrow" }, [top, settingsFields(queue)], buttons, (filled) =>
    save(readSettings(filled, queue), "The queue has changed since this page was opened. Reload it, so that saving does not undo that change."));
  return { title: `Edit ${name}`, body };
}

/** Saves over the version that was read and no other, which for a new queue is none. @param {Queue} queue @param {string} ifChanged */
async function save(queue, ifChanged) {
  await putQueue({ ...queue, if_etag: queue.etag ?? "" }).catch((error) => {
    throw error.reason === "QUEUE_CHANGED" ? new Error(ifChanged) : error;
  });
  toast(`Saved ${queue.name}.`);
  go(queueLink(queue.name));
}

/** @param {string} name */
function remove(name) {
  const body = [
    h("p", {}, "All of its tasks are deleted too, waiting and dead ones included. Their callbacks will never be sent."),
    field("Type the queue's name to confirm", input("confirmation", { required: true })),
  ];
  confirm({ title: `Delete ${name}?`, body, verb: "Delete queue", danger: true }, async (filled) => {
    if (valueOf(filled, "confirmation") !== name) throw new Error(`That is not the queue's name; type ${name}`);
    await deleteQueue(name);
    return { say: `Deleted ${name}.`, then: "#/" };
  });
}
