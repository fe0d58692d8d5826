// Creates, edits and deletes a queue.
/** @import { Child } from "../dom.js" */
/** @import { Page, Queue } from "../types.js" */
import { button, confirm, form, needing, toast } from "../actions.js";
import { deleteQueue, getExactStats, getQueue, isRefusal, putQueue } from "../api.js";
import { h, valueOf } from "../dom.js";
import { draftOf, dropDraft, keepDraft } from "../drafts.js";
import { count, plural } from "../format.js";
import { go, queueLink } from "../links.js";
import { field, heading, input, notice, panel } from "../parts.js";
import { readSettings, settingsFields } from "../settings.js";

/** @returns {Promise<Page>} */
export async function newPage() {
  const nameField = panel(h("div", { class: "fields" },
    field("Name", input("name", { required: true, placeholder: "order-timeout", "data-focus": true }), "Letters, digits, dots, underscores and hyphens.")));
  return { title: "New queue", body: editor({ name: "", retry: {} }, heading({ title: "New queue" }), nameField) };
}

/** @param {URLSearchParams} _ @param {string} name @returns {Promise<Page>} */
export async function editPage(_, name) {
  const top = heading({ title: "Edit queue", queue: name, actions: needing("admin", button("Delete…", () => remove(name), "danger")) });
  return { title: `Edit ${name}`, body: editor(await getQueue(name), top) };
}

/** @param {Queue} old With no name, it is a new one. @param {Child} top @param {Child} [nameField] */
function editor(old, top, nameField) {
  const draft = draftOf(old.name), outdated = draft && draft.version !== old.etag;
  const discard = button("Discard my edits", () => {
    dropDraft(old.name);
    go();
  });
  const restored = outdated
    ? notice("warn", "Someone else has changed these settings", "Nothing of yours is saved yet. Below are their settings with your edits on top: check them, and save.")
    : draft && notice("info", "Your edits are not saved yet", "They were kept while you were on another page.");
  const buttons = [
    h("a", { class: "button", href: old.name ? queueLink(old.name) : "#/" }, "Go back"),
    draft && discard,
    needing("admin", h("button", { class: "primary" }, old.name ? "Save changes" : "Create queue")),
  ];
  const element = form({ class: "narrow" }, [top, restored, nameField, settingsFields(old)], buttons, (filled) => save(old, filled));
  keepDraft(old.name, element, old.etag);
  return element;
}

/** Saves over the version that was read and no other, which for a new queue is none. @param {Queue} old @param {HTMLFormElement} filled */
async function save(old, filled) {
  const name = old.name || valueOf(filled, "name");
  try {
    await putQueue({ ...readSettings(filled, { ...old, name }), if_etag: old.etag ?? "" });
  } catch (error) {
    if (!isRefusal(error, "QUEUE_CHANGED")) throw error;
    if (!old.name) throw new Error(`name: there is already a queue ${name}; choose another name, or edit that one`);
    toast(`Not saved: someone else has changed ${name}.`);
    scrollTo(0, 0);
    return go();
  }
  dropDraft(old.name);
  toast(`Saved ${name}.`, queueLink(name));
  go(queueLink(name));
}

/** Deletes no more tasks than it has shown. @param {string} name @param {number} [shown] The count that was agreed to, if more have come. */
async function remove(name, shown) {
  const { counts: { scheduled, running, retrying, dead } } = await getExactStats(name), unfinished = scheduled + running + retrying;
  const body = [
    shown !== undefined && notice("warn", "More tasks have arrived", `You agreed to lose ${count(shown)}, so nothing was deleted.`),
    unfinished + dead > 0
      ? notice("bad", `It has ${plural(unfinished, "unfinished task")} and ${count(dead)} dead`, "Their callbacks will never be sent.")
      : h("p", {}, "It has no unfinished or dead tasks."),
    h("p", {}, "Its schedules and the record of its finished tasks go too. This cannot be undone."),
    field("The queue's name, to confirm", input("confirmation", { required: true })),
  ];
  confirm({ title: `Delete ${name}?`, body, verb: "Delete queue", danger: true }, async (filled) => {
    if (valueOf(filled, "confirmation") !== name) throw new Error(`confirmation: that is another name; type ${name}`);
    try {
      await deleteQueue(name, unfinished + dead);
    } catch (error) {
      if (!isRefusal(error, "TOO_MANY_MATCHED")) throw error;
      await remove(name, unfinished + dead);
      return { stay: true };
    }
    dropDraft(name);
    return { say: `Deleted ${name}.`, then: "#/" };
  });
}
