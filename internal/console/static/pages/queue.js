// One queue: its figures, its tasks and its settings.
/** @import { Page, Queue } from "../types.js" */
import { button, confirm } from "../actions.js";
import { changeQueue, getQueue, getStats, token } from "../api.js";
import { h, valueOf, visible } from "../dom.js";
import { count, moment, plural } from "../format.js";
import { go, link, queueLink } from "../links.js";
import { card, curl, empty, heading, input, notice } from "../parts.js";
import { target } from "../settings.js";
import { chart, status, tiles } from "../stats.js";
import { taskList } from "../tasklist.js";

/** @param {URLSearchParams} query @param {string} name @returns {Promise<Page>} */
export async function queuePage(query, name) {
  const first = empty("No tasks yet", h("p", {}, "Schedule one from a terminal:"),
    curl("", `${encodeURIComponent(name)}/tasks`, '{"id": "order-1001", "delay": "30s", "payload": {"order_id": 1001}}', !!token.get()));
  const [queue, stats, tasks] = await Promise.all([getQueue(name), getStats(name), taskList(name, ["queues", name], query, first)]);
  const filter = h("form", { role: "search" },
    input("prefix", { type: "search", value: query.get("prefix") ?? "", placeholder: "Filter by id prefix", "aria-label": "Filter by id prefix" }));
  filter.addEventListener("submit", (event) => {
    event.preventDefault();
    go(queueLink(name, { state: query.get("state") ?? "", prefix: valueOf(filter, "prefix") }));
  });
  const rate = queue.max_rate ? ` · ${count(queue.max_rate)} a second` : "";
  return {
    title: name,
    refresh: 5000,
    body: [
      heading({
        title: [name, status(stats)],
        lead: `${target(queue)} · ${queue.timeout} timeout · ${plural(queue.retry.max_attempts ?? 0, "attempt")}${rate}`,
        actions: [
          stats.counts.dead > 0 && h("a", { class: "button", href: link(["dead"], { queue: name }) }, "Dead letters"),
          pauseButton(queue),
          h("a", { class: "button", href: link(["queues", name, "edit"]) }, "Edit"),
        ],
      }),
      stats.paused && notice("plain", "This queue is paused", "It accepts tasks, and starts no attempt until it is resumed."),
      stats.hold && notice("warn", "Holding: the target is unavailable",
        ["Since ", moment(stats.hold.since), ", tasks wait without spending retries. ", visible(stats.hold.reason)]),
      tiles([stats]),
      stats.overdue > 0 && h("p", { class: "footnote" }, `The oldest overdue task is ${stats.oldest_overdue_age} late.`),
      chart([stats]),
      card("Tasks", filter, tasks),
    ],
  };
}

/** @param {Queue} queue */
function pauseButton({ name, paused }) {
  const [label, consequence] = paused
    ? ["Resume", "Overdue tasks are delivered at once, the longest overdue first."]
    : ["Pause", "No new attempt starts until it is resumed. It still accepts tasks, and they become overdue."];
  return button(label, () => confirm({ title: `${label} ${name}?`, body: h("p", {}, consequence), verb: `${label} queue` }, async () => {
    await changeQueue(name, paused ? "resume" : "pause");
    return { say: `${label}d ${name}.` };
  }));
}
