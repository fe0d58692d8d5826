// A page of tasks, with its filters.
/** @import { Query } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Queue, Task } from "./types.js" */
import { ApiError, eachQueue, getQueue, listTasks, now, unless } from "./api.js";
import { h, visible } from "./dom.js";
import { count, moment, relative, word } from "./format.js";
import { here, taskLink } from "./links.js";
import { inForce, pageSize, pager, paging, searchable, tabs } from "./lists.js";
import { empty, notice, problem, stateBadge, stateTones, table } from "./parts.js";

const searchTime = 3000;
const stateNames = Object.fromEntries(["", ...Object.keys(stateTones)].map((state) => [state, word(state || "all")]));

/** @param {string | null} state */
const mayWait = (state) => !["SUCCEEDED", "CANCELLED", "DEAD"].includes(state ?? "");

/** What the address asks for, in the API's words. @param {URLSearchParams} query @returns {Query} */
export function filterOf(query) {
  const [state, id, prefix, error, operation, order] = ["state", "id", "prefix", "error", "operation", "order"].map((name) => query.get(name) ?? "");
  return {
    state, id_contains: searchable(id), id_prefix: prefix, last_error: error, changed_by: operation,
    order_by: order === "time" && mayWait(state) ? "next_attempt_at" : "",
  };
}

/** Whether no id can hold what was typed, which the API's filter has no way to say. @param {URLSearchParams} query */
export const matchesNothing = (query) => !!query.get("id") && !filterOf(query).id_contains;

/**
 * @param {string} queue "-" for every queue.
 * @param {URLSearchParams} query
 * @param {Child} [ifNone] What to show when there are no tasks at all.
 */
export async function taskList(queue, query, ifNone) {
  const filter = filterOf(query), controls = [tabs(query, "state", "State", stateNames), filters(query, filter)];
  if (matchesNothing(query)) return [controls, empty("No id can match that", h("p", {}, "An id has only the letters A to Z, digits and . _ - :"))];
  let found;
  try {
    found = await find(queue, filter, paging(query).page_token);
  } catch (error) {
    if (error instanceof ApiError && error.status === 400) return [controls, problem(error), pager(query, "")];
    throw error;
  }
  const { tasks, next, unfinished } = found;
  const queues = await eachQueue(tasks.map((task) => task.queue), (name) => getQueue(name).catch(unless("QUEUE_UNSUPPORTED")));
  const rows = tasks.map((task) => [
    [h("a", { class: "id", href: taskLink(task.queue, task.id) }, task.id), queue === "-" && h("small", { class: "clip" }, task.queue)],
    stateBadge(task.state),
    timing(task, queues.get(task.queue)),
    count(task.attempts),
    h("span", { class: "clip muted", title: task.last_error }, visible(task.last_error)),
  ]);
  const none = (!query.size && ifNone) || empty(query.has("page") ? "No more tasks match" : "No task matches", h("p", {},
    filter.order_by ? "This order lists only the tasks that have not finished." : "Finished tasks are deleted after their queue's retention."));
  return [
    controls,
    rows.length ? table(["Task", "State", "When", "#Attempts", "Last error"], rows) : !unfinished && none,
    unfinished && notice("info", "There may be more", "This search reads every task, and has not reached the end."),
    pager(query, next, unfinished ? "Keep searching" : undefined),
  ];
}

/** Fills a page from replies that may be short. @param {string} queue @param {Query} filter @param {string | undefined} from */
async function find(queue, filter, from) {
  /** @type {Task[]} */
  const tasks = [];
  let next = from;
  const until = performance.now() + searchTime;
  do {
    const page = await listTasks(queue, { ...filter, page_token: next, page_size: String(pageSize - tasks.length) });
    tasks.push(...page.tasks);
    next = page.next_page_token;
  } while (next && tasks.length < pageSize && performance.now() < until);
  const unfinished = !!next && tasks.length < pageSize;
  if (unfinished && !from && filter.id_contains && !filter.id_prefix) {
    // A whole id, or its start, is found at once among any number of tasks.
    for (const prefix of new Set([filter.id_contains, filter.id_contains.toLowerCase()])) {
      const page = await listTasks(queue, { ...filter, id_contains: "", id_prefix: prefix, page_size: String(pageSize) }).catch(unless("INVALID_ARGUMENT"));
      tasks.push(...page?.tasks.filter((task) => !tasks.some((listed) => listed.queue === task.queue && listed.id === task.id)) ?? []);
    }
  }
  return { tasks, next, unfinished };
}

/** @param {URLSearchParams} query @param {Query} filter */
function filters(query, { id_contains: part, id_prefix: prefix, last_error: error, changed_by: operation, order_by: byTime }) {
  return h("div", { class: "filters muted" },
    h("span", {}, byTime ? "Unfinished tasks, the soonest first" : "In the order of ids"),
    part && inForce("id", "Ids with ", h("code", {}, part)),
    prefix && inForce("prefix", "Ids that start with ", h("code", {}, visible(prefix))),
    error && inForce("error", "Last error ", h("code", {}, visible(error))),
    operation && inForce("operation", "Changed by ", h("code", {}, operation)),
    h("span", {}, mayWait(query.get("state")) && h("a", { href: here({ order: byTime ? "" : "time" }), "data-key": "order" }, byTime ? "Sort by id" : "Sort by time")));
}

/** The time that matters in the task's state, and what it is the time of. @param {Task} task @param {Queue | undefined} queue */
function timing({ state, next_attempt_at: next, finished_at: finished }, queue) {
  if (!next) return [moment(finished), h("small", {}, "finished")];
  if (state === "RUNNING") return [moment(next), h("small", {}, "under way")];
  const due = Date.parse(next) <= now();
  const outlook = queue?.paused ? "its queue is paused" : due && queue?.hold ? "its queue is holding" : `${due ? "was due" : "next attempt"} ${relative(next)}`;
  return [moment(next), h("small", {}, outlook)];
}
