// One task: what it carries, what happened to it, and what can be done about it.
/** @import { Page, Task } from "../types.js" */
import { button, confirm } from "../actions.js";
import { cancelTask, getTask, taskChange } from "../api.js";
import { h, valueOf } from "../dom.js";
import { count, moment } from "../format.js";
import { card, facts, field, heading, input, stateBadge } from "../parts.js";
import { payloadCard } from "../payload.js";
import { timeline } from "../timeline.js";

/** @type {Record<string, string>} */
const outcomes = {
  PREVENTED: "Cancelled in time: no callback was sent, and none will be.",
  MAYBE_DELIVERED: "Cancelled, but an attempt had started: the receiver may have acted.",
  DELIVERED: "Too late to cancel: the task had already succeeded.",
};

/** @param {URLSearchParams} query @param {string} queue @param {string} id @returns {Promise<Page>} */
export async function taskPage(query, queue, id) {
  const task = await getTask(queue, id), { state } = task;
  const waiting = state === "SCHEDULED" || state === "RETRYING", over = state === "SUCCEEDED" || state === "CANCELLED";
  const actions = [
    waiting && [button("Run now", () => runNow(task)), button("Reschedule", () => reschedule(task))],
    state === "DEAD" && button("Replay", () => replay(task), "primary"),
    !over && button("Cancel", () => cancel(task), "danger"),
  ];
  const details = facts({
    "Due": task.due_at && moment(task.due_at, true),
    "Next attempt": waiting && moment(task.next_attempt_at, true),
    "Finished": task.finished_at && moment(task.finished_at, true),
    "Attempts": count(task.attempts),
    "Idempotency key": task.key && h("code", {}, task.key),
  });
  return {
    title: id,
    refresh: over ? undefined : 1500,
    body: [
      heading({ title: [id, stateBadge(state)], queue, actions }),
      h("div", { class: "columns" },
        card("Timeline", "", timeline(task)),
        h("div", {}, card("Details", "", details), payloadCard(task, query.get("view") === "indented"))),
    ],
  };
}

/** @param {Task} task */
function cancel(task) {
  const body = h("p", {}, "No further attempt will start. This cannot be undone.");
  confirm({ title: `Cancel ${task.id}?`, body, verb: "Cancel task", danger: true },
    async () => ({ say: outcomes[(await cancelTask(task)).outcome] }));
}

/** @param {Task} task */
function runNow(task) {
  const body = h("p", {}, "Its callback is sent now instead of at ", moment(task.next_attempt_at), ", unless the queue is paused or holding.");
  const send = taskChange(task, "reschedule");
  confirm({ title: `Run ${task.id} now?`, body, verb: "Run task" }, async () => {
    await send({ delay: "0s" });
    return { say: `${task.id} is due now.` };
  });
}

/** @param {Task} task */
function reschedule(task) {
  const body = [
    h("p", {}, "It is waiting for ", moment(task.next_attempt_at), "."),
    field("New time", input("when", { required: true, placeholder: "30m" }),
      "A delay from now, as in 30m or 2d, or a time with its zone, as in 2030-01-02 15:04 +08:00. A past time fires now."),
  ];
  const send = taskChange(task, "reschedule");
  confirm({ title: `Reschedule ${task.id}`, body, verb: "Reschedule task" }, async (form) => {
    const when = valueOf(form, "when");
    await send(/^\d{4}[-/]|:/.test(when) ? { due_at: when } : { delay: when });
    return { say: `Rescheduled ${task.id}.` };
  });
}

/** @param {Task} task */
function replay(task) {
  const body = h("p", {}, "Its callback is sent again now, with the same key and a new retry budget.");
  const send = taskChange(task, "replay");
  confirm({ title: `Replay ${task.id}?`, body, verb: "Replay task" }, async () => {
    await send();
    return { say: `Replayed ${task.id}.` };
  });
}
