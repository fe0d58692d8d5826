// The progress of a bulk operation.
/** @import { Page } from "../types.js" */
import { button } from "../actions.js";
import { getOperation, stopOperation } from "../api.js";
import { h, visible } from "../dom.js";
import { count, moment, plural, word } from "../format.js";
import { go } from "../links.js";
import { badge, card, facts, heading } from "../parts.js";

/** @param {URLSearchParams} _ @param {string} queue @param {string} id @returns {Promise<Page>} */
export async function operationPage(_, queue, id) {
  const { action, filter, matched, changed, done, stopped, ...op } = await getOperation(queue, id);
  const title = `Bulk ${action.toLowerCase()}`, finished = done && !stopped;
  const status = stopped ? badge("plain", "Stopped") : done ? badge("good", "Done") : badge("info", "Running");
  const stop = button("Stop", () => stopOperation(queue, id).then(() => go()), "danger");
  return {
    title,
    refresh: done ? undefined : 500,
    body: h("div", { class: "narrow" },
      heading({ title: [title, status], queue, actions: !done && stop }),
      card(`${count(changed)} of ${plural(matched, "task")} changed`, "",
        h("progress", { max: matched || 1, value: finished ? matched || 1 : changed, "aria-label": "Progress" }),
        finished && changed < matched && h("p", { class: "footnote" }, "The others no longer met the filter when their turn came."),
        facts({
          "Operation": h("code", {}, id),
          "Started": [moment(op.created_at), op.actor && ` by ${op.actor}`],
          "Finished": op.finished_at && moment(op.finished_at),
          "Postponed by": op.by,
          "State": filter.state && word(filter.state),
          "Id prefix": filter.id_prefix,
          "Due from": filter.due_from && moment(filter.due_from),
          "Due before": filter.due_before && moment(filter.due_before),
          "Last error": filter.last_error && h("code", {}, visible(filter.last_error)),
        }))),
  };
}
