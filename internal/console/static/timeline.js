// Tells what happened to a task, when, and at whose word.
/** @import { Child } from "./dom.js" */
/** @import { Tone } from "./parts.js" */
/** @import { Queue, Task, TaskEvent } from "./types.js" */
import { now } from "./api.js";
import { h, visible } from "./dom.js";
import { moment, relative } from "./format.js";
import { operationLink } from "./links.js";

const historyLength = 20;

/** @type {Record<NonNullable<TaskEvent["result"]>, [tone: Tone, verb: string, meaning?: string]>} */
const results = {
  SUCCEEDED: ["good", "succeeded"],
  FAILED: ["bad", "failed"],
  SNOOZED: ["info", "was snoozed", "The receiver said “not yet”."],
  REFUSED: ["bad", "was refused", "The receiver said never to retry."],
  HELD: ["warn", "found the target unavailable", "It spent no retry."],
  UNKNOWN: ["warn", "has no known result", "The receiver may have acted on it."],
  EXPIRED: ["bad", "Expired", "Nothing was sent."],
  RELEASED: ["plain", "was handed back unsent", "It spent no retry."],
};

/** @param {Task} task @param {Queue | undefined} queue */
export function timeline(task, queue) {
  const { history, state, due_at: due, next_attempt_at: next } = task;
  const cut = history.length >= historyLength, has = (/** @type {string} */ type) => history.some((event) => event.type === type);
  const moved = cut || has("RESCHEDULE") || has("UNDO");
  const revived = history.at(-1)?.type === "UNDO"; // it has its first death's time back
  // An attempt is recorded at its end, after whatever happened while it ran.
  const events = history.toSorted((a, b) => Date.parse(a.at) - Date.parse(b.at));
  return h("ol", { class: "timeline" },
    // Arming an id again sets its created_at, and the first one is not kept.
    has("REPLACE") ? entry("plain", "Under an earlier key", undefined)
    : due ? entry("info", "Scheduled", task.created_at, !moved && ["Due at ", moment(due, true), "."])
    : entry("plain", "Marker left", task.created_at, "A cancel came before any schedule of this id, and stops a late one."),
    cut && entry("plain", `Only the latest ${historyLength} events are kept`, undefined),
    events.map((event) => event.type === "ATTEMPT" ? attempt(event) : change(task, event)),
    state === "RUNNING" && entry("info pending", `Attempt ${task.attempts} is under way`, undefined),
    state === "DEAD" && entry("bad", revived ? "Dead again" : "Died", revived ? undefined : task.finished_at, "It stays until it is replayed or cancelled."),
    state !== "RUNNING" && next && coming(`Attempt ${task.attempts + 1}`, next, queue));
}

/** What the receiver may have had under the id's earlier keys, if anything. @param {TaskEvent[]} history */
export function earlierCallback(history) {
  const armed = history.findLastIndex(({ type }) => type === "REPLACE");
  if (armed < 0) return undefined;
  const sent = history.slice(0, armed).filter(({ type, result }) => type === "ATTEMPT" && result !== "RELEASED" && result !== "EXPIRED");
  if (sent.some(({ result }) => result === "SUCCEEDED")) return "Before it was armed again, a callback was sent and succeeded.";
  return sent.length || history.length >= historyLength ? "Before it was armed again, a callback may have been sent." : undefined;
}

/** @param {string} name @param {string} at @param {Queue | undefined} queue */
function coming(name, at, queue) {
  const due = Date.parse(at) <= now();
  if (queue?.paused) return entry("plain pending", `${name} waits for the queue to be resumed`, at, !due && "It will not start at this time while the queue is paused.");
  const reason = queue?.hold ? "The queue is holding, so it may have to wait for the target." : due && queue?.pull && "It waits for a worker to ask.";
  return entry("info pending", `${name} ${due ? "was" : "is"} due ${relative(at)}`, at, reason);
}

/** @param {TaskEvent} event */
function attempt({ at, attempt: n, result, duration, status, error, reply, new_time: next }) {
  const [tone, verb, meaning] = results[result ?? "UNKNOWN"];
  const took = status && !error?.startsWith(`HTTP ${status}`) ? `Answered HTTP ${status} in` : "Took";
  return entry(tone, n ? `Attempt ${n} ${verb}` : verb, at,
    [duration && `${took} ${duration === "0s" ? "under 1ms" : duration}. `, meaning, next && [" Next at ", moment(next), "."]],
    error && h("p", { class: "error" }, visible(error)),
    reply && h("pre", { title: "The start of the reply" }, visible(reply)));
}

/** @param {Task} task @param {TaskEvent} event */
function change(task, event) {
  const { type, at, actor, operation_id: operation, old_time: from, new_time: to } = event;
  const who = actor ? ` by ${actor}` : " by a caller with no token";
  const bulk = operation && [" Part of the bulk operation ", h("a", { href: operationLink(task.queue, operation) }, operation), "."];
  if (type === "RESCHEDULE") return entry("info", ["Rescheduled", who], at, ["From ", moment(from), " to ", moment(to), ".", bulk]);
  if (type === "REPLAY") return entry("info", ["Replayed", who], at, ["Same key, new retry budget.", bulk]);
  if (type === "REPLACE") return entry("info", ["Armed again", who], at, ["With a new key, for ", moment(to), "."]);
  if (type === "ERASE") return entry("plain", ["Erased", who], at, "Its payload, replies and errors were removed.");
  if (type === "UNDO") return entry("info", ["Bulk change undone", who], at, [to && ["Next at ", moment(to), "."], bulk]);
  const superseded = task.history.slice(task.history.indexOf(event)).some((later) => ["REPLACE", "UNDO"].includes(later.type));
  const earlier = earlierCallback(task.history), unsent = earlier ? `No callback was sent with its new key. ${earlier}` : "No callback was sent.";
  const outcome = superseded ? "The task came back later." : task.attempts ? "An attempt had started, so the receiver may have acted." : unsent;
  return entry("plain", ["Cancelled", who], at, [outcome, from && [" It was waiting for ", moment(from), "."], bulk]);
}

/** @param {string} kind @param {Child} title @param {string | undefined} at @param {Child} [detail] @param {...Child} more */
function entry(kind, title, at, detail, ...more) {
  return h("li", { class: kind, "data-key": at }, h("div", {}, h("strong", {}, title), at && moment(at, true)), detail && h("p", { class: "muted" }, detail), more);
}
