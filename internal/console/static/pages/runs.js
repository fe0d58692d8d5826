// One recurring schedule's runs, the newest first.
/** @import { Page } from "../types.js" */
import { getQueue, getSchedule, listRuns } from "../api.js";
import { h } from "../dom.js";
import { link, queueLink } from "../links.js";
import { pager, paging } from "../lists.js";
import { card, empty, footnote, heading } from "../parts.js";
import { taskTable } from "../tasklist.js";
import { rule, scheduleBadge, zoneOf } from "./schedules.js";

/** @param {URLSearchParams} query @param {string} queueName @param {string} name @returns {Promise<Page>} */
export async function runsPage(query, queueName, name) {
  const [queue, schedule, { tasks, next_page_token: next }] =
    await Promise.all([getQueue(queueName), getSchedule(queueName, name), listRuns(queueName, name, paging(query))]);
  const actions = h("a", { class: "button", href: link(["queues", queueName, "schedules"]) }, "All schedules");
  return {
    title: name,
    refresh: 5000,
    body: [
      heading({ title: [name, scheduleBadge(schedule)], queue: queueName, lead: rule(schedule), actions }),
      card("Runs, the newest first", h("a", { href: queueLink(queueName, { prefix: `${name}:`, order: "time" }) }, "Its unfinished tasks"),
        tasks.length
          ? taskTable(tasks, new Map([[queueName, queue]]), false, zoneOf(schedule))
          : empty("No runs", h("p", {}, "Finished runs are deleted after the queue's retention.")),
        schedule.overlap === "SKIP" && footnote("A run that was skipped is shown as cancelled."),
        pager(query, next)),
    ],
  };
}
