// A page of tasks, with its filters.
/** @import { Child } from "./dom.js" */
import { listTasks } from "./api.js";
import { h, visible } from "./dom.js";
import { count, moment, word } from "./format.js";
import { link, taskLink } from "./links.js";
import { empty, stateBadge, stateTones, table } from "./parts.js";

/**
 * @param {string} queue "-" for every queue.
 * @param {string[]} here The path of the page that holds the list.
 * @param {URLSearchParams} query
 * @param {Child} [ifNone] What to show when there are no tasks at all.
 */
export async function taskList(queue, here, query, ifNone) {
  const [state, prefix, page] = ["state", "prefix", "page"].map((name) => query.get(name) ?? "");
  const { tasks, next_page_token: next } = await listTasks(queue, { state, id_prefix: prefix, page_token: page, page_size: "25" });
  const tabs = h("nav", { class: "tabs", "aria-label": "State" }, ["", ...Object.keys(stateTones)].map((each) =>
    h("a", { href: link(here, { state: each, prefix }), "aria-current": each === state && "true" }, word(each || "all"))));
  const rows = tasks.map((task) => [
    [h("a", { class: "id", href: taskLink(task.queue, task.id) }, task.id), queue === "-" && h("small", {}, task.queue)],
    stateBadge(task.state),
    moment(task.due_at),
    count(task.attempts),
    h("span", { class: "clip muted", title: task.last_error }, visible(task.last_error)),
  ]);
  const none = (!state && !prefix && !page && ifNone) ||
    empty("No task matches", h("p", {}, "Ids match from their start, and case matters. Finished tasks are deleted after their queue's retention."));
  return [
    tabs,
    rows.length ? table(["Task", "State", "Due", "#Attempts", "Last error"], rows) : none,
    (page || next) && h("footer", { class: "actions" },
      page && h("a", { class: "button", href: link(here, { state, prefix }) }, "First page"),
      next && h("a", { class: "button", href: link(here, { state, prefix, page: next }) }, "Next page")),
  ];
}
