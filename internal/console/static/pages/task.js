// One task: what it carries, what happened to it, and what can be done about it.
/** @import { Page, Queue, Task } from "../types.js" */
import { button, needing } from "../actions.js";
import { getQueue, getTask, unless } from "../api.js";
import { h } from "../dom.js";
import { count, moment } from "../format.js";
import { card, facts, heading, stateBadge } from "../parts.js";
import { isErased, payloadCard } from "../payload.js";
import { armAgain, cancel, erase, ifPaused, replay, reschedule, runNow } from "../taskactions.js";
import { timeline } from "../timeline.js";
import { readDuration } from "../when.js";

/** @param {URLSearchParams} query @param {string} name @param {string} id @returns {Promise<Page>} */
export async function taskPage(query, name, id) {
  const [task, queue] = await Promise.all([getTask(name, id), getQueue(name).catch(unless("QUEUE_UNSUPPORTED"))]), { state } = task;
  const waiting = state === "SCHEDULED" || state === "RETRYING", over = state === "SUCCEEDED" || state === "CANCELLED";
  const actions = [
    waiting && button("Run now", () => runNow(task, queue)),
    waiting && button("Reschedule", () => reschedule(task)),
    state === "DEAD" && button("Replay", () => replay(task, queue), "primary"),
    task.finished_at && button("Arm again", () => armAgain(task)),
    !over && button("Cancel", () => cancel(task), "danger"),
    !isErased(task) && button("Erase", () => erase(task), "danger"),
  ].map((action) => action && needing("write", action));
  const details = facts({
    "Asked for": task.due_at && moment(task.due_at, true),
    "Next attempt": waiting && (queue?.paused ? "after the pause" : moment(task.next_attempt_at, true)),
    "Expires": !task.finished_at && expiry(task, queue),
    "Finished": task.finished_at && moment(task.finished_at, true),
    "Attempts": count(task.attempts),
    "Idempotency key": task.key && h("code", {}, task.key),
  });
  return {
    title: id,
    refresh: over ? 5000 : 1500, // even one that is over can be armed again, or its cancel undone
    body: [
      heading({ title: [h("span", {}, id), stateBadge(state)], queue: name, actions }),
      waiting && ifPaused(queue),
      h("div", { class: "columns" },
        card("Timeline", "", timeline(task, queue)),
        h("div", {}, card("Details", "", details), payloadCard(task, query.get("view") === "indented"))),
    ],
  };
}

/** @param {Task} task @param {Queue | undefined} queue */
function expiry({ due_at: due, history }, queue) {
  if (!queue?.expire_after || !due) return undefined;
  const restart = history.findLast(({ type }) => type === "REPLAY" || type === "REPLACE");
  const from = Math.max(Date.parse(due), restart?.type === "REPLAY" ? Date.parse(restart.at) : 0);
  return moment(new Date(from + readDuration(queue.expire_after)).toISOString());
}
