// One queue: its figures, its tasks and its settings.
/** @import { Page, Queue, Stats } from "../types.js" */
import { button, confirm, needing } from "../actions.js";
import { changeQueue, getQueue, getStats, token } from "../api.js";
import { condition } from "../condition.js";
import { h } from "../dom.js";
import { exportTasks } from "../export.js";
import { count, plural, relative } from "../format.js";
import { link, queueLink } from "../links.js";
import { filterBox } from "../lists.js";
import { badge, card, curl, empty, footnote, heading, notice, refusals, table } from "../parts.js";
import { target } from "../settings.js";
import { queueChart, tiles } from "../stats.js";
import { schedule } from "../taskactions.js";
import { filterOf, matchesNothing, taskList } from "../tasklist.js";

/** @param {URLSearchParams} query @param {string} name @returns {Promise<Page>} */
export async function queuePage(query, name) {
  const first = empty("No tasks yet", h("p", {}, "Try the queue with New task, or from a terminal:"),
    curl("", `${encodeURIComponent(name)}/tasks`, '{"id": "order-1001", "delay": "30s", "payload": {"order_id": 1001}}', !!token.get()));
  const [queue, stats, tasks] = await Promise.all([getQueue(name), getStats(name), taskList(name, query, first)]);
  const { tone, label, title, detail } = condition(queue, stats), filter = filterOf(query);
  const bulk = link(["queues", name, "bulk"], { ...Object.fromEntries(query), page: "" });
  const listActions = h("div", { class: "actions" },
    filterBox(query, "id", "Filter by id"),
    !matchesNothing(query) && [
      button("Export…", () => exportTasks(name, filter)),
      needing("bulk", h("a", { class: "button", href: bulk }, "Change many…")),
    ]);
  const list = card("Tasks", [listActions, refusals(listActions)], tasks);
  list.toggleAttribute("data-start", query.size > 0); // whoever comes with a filter has come for the list
  return {
    title: name,
    refresh: 5000,
    body: [
      heading({
        title: [name, badge(tone, label)],
        lead: summary(queue, stats),
        actions: [
          needing("write", button("New task", () => schedule(queue))),
          needing("admin", pauseButton(queue)),
          needing("admin", h("a", { class: "button", href: link(["queues", name, "edit"]) }, "Edit")),
        ],
      }),
      h("nav", { class: "links", "aria-label": "More about this queue" },
        h("a", { href: link(["queues", name, "schedules"]) }, "Recurring schedules"),
        h("a", { href: link(["dead"], { queue: name }) }, "Its dead letters"),
        h("a", { href: link(["operations"], { queue: name }) }, "Its operations"),
        h("a", { href: link(["audit"], { queue: name }) }, "Its audit trail")),
      title && notice(tone, title, detail),
      limitNotice(queue, stats),
      tiles(stats),
      stats.overdue > 0 && footnote(`The oldest overdue task is ${stats.oldest_overdue_age} late.`),
      overdueGroups(name, stats),
      queueChart(name, stats),
      list,
    ],
  };
}

/** @param {Queue} queue @param {Stats} stats */
function limitNotice({ max_concurrency: most = 0 }, { concurrency_limit: limit = most }) {
  return limit < most && notice("info", `delayd has lowered the concurrency to ${count(limit)}`,
    `The receiver lines requests up, so the node that answered keeps fewer than the queue's ${count(most)} in flight. The limit rises as replies get quicker.`);
}

/** @param {string} name @param {Stats} stats */
function overdueGroups(name, { overdue_groups: groups, capped }) {
  const rows = groups.map(({ group, overdue }) => [
    h("a", { class: "name", href: queueLink(name, { prefix: `${group}:`, order: "time" }) }, group),
    count(overdue, capped.includes("overdue_groups")),
  ]);
  return rows.length > 0 && card("The groups with the most overdue tasks", h("span", { class: "muted" }, "They take turns"), table(["Group", "#Overdue"], rows));
}

/** @param {Queue} queue @param {Stats} stats */
function summary(queue, { worker_asked_at: asked }) {
  const { max_attempts: attempts = 0, schedule: waits = [] } = queue.retry;
  return [
    target(queue),
    queue.pull && (asked ? `a worker last asked ${relative(asked)}` : "no worker has asked yet"),
    `${queue.timeout} ${queue.pull ? "lease" : "timeout"}`,
    plural(attempts, "attempt"),
    waits.length && `retries after ${waits.join(", ")}`,
    queue.expire_after && `tasks expire ${queue.expire_after} after they are due`,
    queue.exact && "exact",
    queue.fair && "fair",
    queue.max_batch && `batches of up to ${queue.max_batch}`,
    queue.max_rate && `${queue.max_rate} a second`,
  ].filter(Boolean).join(" · ");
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
