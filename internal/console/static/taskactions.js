// The dialogs that make or change one task.
/** @import { Queue, Task } from "./types.js" */
import { confirm } from "./actions.js";
import { cancelTask, eraseTask, getTask, isRefusal, newId, taskChange, taskScheduler } from "./api.js";
import { h, valueOf } from "./dom.js";
import { moment } from "./format.js";
import { taskLink } from "./links.js";
import { field, input, notice } from "./parts.js";
import { isErased, payloadEditor } from "./payload.js";
import { earlierCallback } from "./timeline.js";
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
const changedMeanwhile = ({ id }) => new Error(`${id} has been armed or changed since this dialog was opened. Go back, and look at it again.`);

/** @param {Task} task */
export function cancel(task) {
  const body = h("p", {}, "No further attempt will start. This cannot be undone, though the id can be armed again with a new key.");
  confirm({ title: `Cancel ${task.id}?`, body, verb: "Cancel task", danger: true }, async () => {
    const { outcome, task: after } = await cancelTask(task), earlier = outcome === "PREVENTED" && earlierCallback(after.history);
    return { say: earlier ? `Cancelled ${task.id} before any callback with its new key. ${earlier}` : outcomes[outcome]?.replace("ID", task.id) };
  });
}

/** @param {Task} task */
export function erase(task) {
  const body = [
    h("p", {}, "Its payload, and the text of every reply and error, are removed for good. Its id, state, times and key stay."),
    task.state !== "SUCCEEDED" && notice("warn", "This also cancels it", "No further attempt will start, and no undo brings it back."),
  ];
  confirm({ title: `Erase ${task.id}?`, body, verb: "Erase task", danger: true }, async () => {
    if ((await getTask(task.queue, task.id)).key !== task.key) throw changedMeanwhile(task);
    const { outcome, task: after } = await eraseTask(task), unsent = outcome === "PREVENTED" && !earlierCallback(after.history);
    return { say: `Erased ${task.id}.${unsent ? "" : " The receiver may have its own copy."}` };
  });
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

/** @param {Task} task @param {string} [typed] What was asked for, if the task had moved by then. */
export function reschedule(task, typed) {
  const when = whenField({ label: "New time", value: typed, present: task.next_attempt_at }), send = taskChange(task, "reschedule");
  const body = [
    typed && notice("warn", "Its time has changed meanwhile", "Nothing of yours is saved yet. Check the new time, and confirm again."),
    h("p", {}, "It is waiting for ", moment(task.next_attempt_at), "."),
    when.fields,
  ];
  confirm({ title: `Reschedule ${task.id}`, body, verb: "Reschedule task" }, async (form) => {
    const asked = valueOf(form, "when");
    try {
      await send(when.read(), when.isRelative() ? { if_next_attempt_at: task.next_attempt_at } : {});
    } catch (error) {
      if (!isRefusal(error, "TASK_CHANGED")) throw error;
      reschedule(await getTask(task.queue, task.id), asked);
      return { stay: true };
    }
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
    isErased(task) && notice("warn", "Its payload was erased", "The receiver gets only what you type below."),
    when.fields, payload.fields,
  ];
  confirm({ title: `Arm ${task.id} again?`, body, verb: "Arm task" }, async (form) => {
    const request = { id: task.id, ...when.read(), ...payload.read(form) };
    const fresh = await getTask(task.queue, task.id);
    const untouched = fresh.key === task.key && fresh.state === task.state && isErased(fresh) === isErased(task);
    // The change may be this dialog's own, whose reply was lost. FAIL passes a repeat of that request, and refuses any other.
    await send(request, { if_exists: untouched ? "REPLACE" : "FAIL" }).catch((error) => {
      throw isRefusal(error, "TASK_EXISTS") ? changedMeanwhile(task) : error;
    });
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
