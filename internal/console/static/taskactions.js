// The dialogs that make or change one task.
/** @import { Queue, Task } from "./types.js" */
import { confirm } from "./actions.js";
import { cancelTask, getTask, newId, taskChange, taskScheduler } from "./api.js";
import { h, valueOf } from "./dom.js";
import { moment } from "./format.js";
import { taskLink } from "./links.js";
import { field, input, notice } from "./parts.js";
import { payloadEditor } from "./payload.js";
import { whenField } from "./whenfield.js";

/** @type {Record<string, string>} */
const outcomes = {
  PREVENTED: "Cancelled in time: no callback was sent for ID, and none will be.",
  MAYBE_DELIVERED: "Cancelled ID, but an attempt had started: the receiver may have acted.",
  DELIVERED: "Too late to cancel: ID had already succeeded.",
};

/** @param {Queue | undefined} queue */
export const ifPaused = (queue) => queue?.paused && notice("plain", "The queue is paused", "No attempt starts until it is resumed.");

/** @param {Task} task */
export function cancel(task) {
  const body = h("p", {}, "No further attempt will start. This cannot be undone, though the id can be armed again with a new key.");
  confirm({ title: `Cancel ${task.id}?`, body, verb: "Cancel task", danger: true },
    async () => ({ say: outcomes[(await cancelTask(task)).outcome]?.replace("ID", task.id) }));
}

/** @param {Task} task @param {Queue | undefined} queue */
export function runNow(task, queue) {
  const body = [h("p", {}, "It falls due now instead of at ", moment(task.next_attempt_at), "."), ifPaused(queue)];
  const send = taskChange(task, "reschedule");
  confirm({ title: `Run ${task.id} now?`, body, verb: "Run task" }, async () => {
    await send({ delay: "0s" });
    return { say: `${task.id} is due now.` };
  });
}

/** @param {Task} task */
export function reschedule(task) {
  const when = whenField({ label: "New time", present: task.next_attempt_at }), send = taskChange(task, "reschedule");
  const body = [h("p", {}, "It is waiting for ", moment(task.next_attempt_at), "."), when.fields];
  confirm({ title: `Reschedule ${task.id}`, body, verb: "Reschedule task" }, async () => {
    await send(when.read());
    return { say: `Rescheduled ${task.id}.` };
  });
}

/** @param {Task} task @param {Queue | undefined} queue */
export function replay(task, queue) {
  const body = [h("p", {}, "Its callback is sent again now, with the same key and a new retry budget."), ifPaused(queue)];
  const send = taskChange(task, "replay");
  confirm({ title: `Replay ${task.id}?`, body, verb: "Replay task" }, async () => {
    await send();
    return { say: `Replayed ${task.id}.` };
  });
}

/** @param {Task} task */
export function armAgain(task) {
  const when = whenField({ label: "When" }), payload = payloadEditor(task), send = taskScheduler(task.queue);
  const body = [
    h("p", {}, "It becomes a new task under the same id: a new key, a new time and no attempts."),
    task.attempts > 0 && notice("warn", "The receiver may act a second time", "It has been called before, and cannot tell a new key from new work."),
    when.fields, payload.fields,
  ];
  confirm({ title: `Arm ${task.id} again?`, body, verb: "Arm task" }, async (form) => {
    const request = { id: task.id, if_exists: "REPLACE", ...when.read(), ...payload.read(form) };
    const { key, state } = await getTask(task.queue, task.id);
    if (key !== task.key || state !== task.state) throw new Error(`${task.id} has been armed or changed since this dialog was opened. Go back, and look at it again.`);
    await send(request);
    return { say: `Armed ${task.id} again.` };
  });
}

/** @param {Queue} queue */
export function schedule(queue) {
  const when = whenField({ label: "When", value: "5s" }), payload = payloadEditor({}), send = taskScheduler(queue.name);
  const body = [field("Id", input("id", { required: true, value: newId() })), when.fields, payload.fields, ifPaused(queue)];
  confirm({ title: `Schedule a task in ${queue.name}`, body, verb: "Schedule task" }, async (form) => {
    const id = valueOf(form, "id");
    await send({ id, if_exists: "FAIL", ...when.read(), ...payload.read(form) }).catch((error) => {
      throw error.reason === "TASK_EXISTS" ? new Error(`id: there is already a task ${id}; choose another id, or open that one`) : error;
    });
    return { say: `Scheduled ${id}.`, then: taskLink(queue.name, id) };
  });
}
