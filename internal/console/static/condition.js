// Judges how a queue is doing.
/** @import { Child } from "./dom.js" */
/** @import { Tone } from "./parts.js" */
/** @import { Queue, Stats } from "./types.js" */
import { now } from "./api.js";
import { visible } from "./dom.js";
import { moment, momentAndDistance } from "./format.js";
import { readDuration } from "./when.js";

// A success this shortly before a failure shows that not every attempt fails.
const alongside = 10_000;
const lately = 5 * 60_000, behindAfter = 30_000;
// A worker that is waiting asks every 30 s at the least.
const workerSilence = 60_000;

/** @param {string | undefined} time */
const millis = (time) => time ? Date.parse(time) : 0;

/**
 * With a title, there is something to tell at the top of the queue's page.
 * @param {Queue} queue @param {Stats} stats
 * @returns {{tone: Tone, label: string, title?: string, detail?: Child}}
 */
export function condition(queue, stats) {
  const { hold, last_failure: failure, last_success_at: success } = stats, failed = millis(failure?.at), succeeded = millis(success);
  if (stats.paused) return { tone: "plain", label: "Paused", title: "This queue is paused", detail: "It accepts tasks, and starts no attempt until it is resumed." };
  // The record of a hold outlasts it by some seconds, so that a target that flaps makes one alert.
  if (hold && succeeded > Math.max(millis(hold.since), failed)) return { tone: "info", label: "Recovering" };
  if (hold) {
    const detail = ["Since ", moment(hold.since), ", tasks wait without spending retries. ", visible(hold.reason), failure && [". Last tried at ", moment(failure.at), "."]];
    return { tone: "warn", label: "Holding", title: "Holding: the target was unavailable when last tried", detail };
  }
  if (queue.pull && stats.overdue && !stats.counts.running && now() - millis(stats.worker_asked_at) > workerSilence) {
    return { tone: "warn", label: "No worker", title: "No worker is asking for tasks", detail: "Tasks are due, and stay where they are until one does." };
  }
  if (stats.failing) {
    const detail = ["None has succeeded since ", momentAndDistance(stats.failing.since), ": ", visible(stats.failing.error)];
    return { tone: "bad", label: "Failing", title: "Its attempts keep failing", detail };
  }
  const latest = failure && ["The latest failure was at ", momentAndDistance(failure.at), ": ", visible(failure.error)];
  // Retention deletes the tasks that succeeded, and keeps the dead one that came before them.
  const mayHaveSucceeded = !success && queue.retention && now() - failed > readDuration(queue.retention);
  if (failed > succeeded + alongside && !mayHaveSucceeded) return { tone: "bad", label: "Failing", title: "Its latest attempts have failed", detail: latest };
  if (stats.overdue && readDuration(stats.oldest_overdue_age) > behindAfter) return { tone: "warn", label: "Behind" };
  if (failed > succeeded || now() - failed < lately) return { tone: "warn", label: "Some failures", title: "Some attempts have failed", detail: latest };
  return { tone: "good", label: "Active" };
}
