// A page of tasks, with its filters.
/** @import { Query } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Queue, Task } from "./types.js" */
import { ApiError, eachQueue, getQueue, listTasks, now, unless } from "./api.js";
import { h, visible } from "./dom.js";
import { finishRange } from "./finishrange.js";
import { count, moment, relative, word } from "./format.js";
import { here, taskLink } from "./links.js";
import { inForce, pageSize, pager, paging, searchable, tabs } from "./lists.js";
import { empty, notice, problem, stateBadge, stateTones, table } from "./parts.js";

const searchTime = 3000;
/** By their names in the API. @type {Record<string, {inAddress: string, label: string, meaning: string}>} */
const orders = {
  "": { inAddress: "", label: "Sort by id", meaning: "In the order of ids" },
  next_attempt_at: { inAddress: "time", label: "Sort by time", meaning: "Unfinished tasks, the soonest first" },
  finished_at: { inAddress: "finish", label: "Sort by finish", meaning: "Finished tasks, the earliest first" },
};
const stateNames = Object.fromEntries(["", ...Object.keys(stateTones)].map((state) => [state, word(state || "all")]));

/** @param {string | null} state */
const mayWait = (state) => !["SUCCEEDED", "CANCELLED", "DEAD"].includes(state ?? "");

/** @param {string | null} state */
const mayHaveFinished = (state) => !state || !mayWait(state);

/** What the address asks for, in the API's words. @param {URLSearchParams} query @returns {Query} */
export function filterOf(query) {
  const [state, id, prefix, error, operation, order] = ["state", "id", "prefix", "error", "operation", "order"].map((name) => query.get(name) ?? "");
  const byFinish = order === "finish" && mayHaveFinished(state);
  return {
    state, id_contains: searchable(id), id_prefix: prefix, last_error: error, changed_by: operation,
    order_by: byFinish ? "finished_at" : order === "time" && mayWait(state) ? "next_attempt_at" : "",
    finished_from: byFinish && query.get("from") || "", finished_before: byFinish && query.get("before") || "",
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
  const filter = filterOf(query), controls = [tabs(query, "state", "State", stateNames), filters(query, filter), filter.order_by === "finished_at" && finishRange(filter)];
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
  const none = (!query.size && ifNone) || empty(query.has("page") ? "No more tasks match" : "No task matches", h("p", {},
    filter.order_by === "next_attempt_at" ? "This order lists only the tasks that have not finished." : "Finished tasks are deleted after their queue's retention."));
  return [
    controls,
    tasks.length ? taskTable(tasks, queues, queue === "-") : !unfinished && none,
    unfinished && notice("info", "There may be more", "This search reads every task, and has not reached the end."),
    pager(query, next, unfinished ? "Keep searching" : undefined),
  ];
}

/** @param {Task[]} tasks @param {Map<string, Queue | undefined>} queues @param {boolean} namesQueues @param {string} [zone] */
export function taskTable(tasks, queues, namesQueues, zone) {
  return table(["Task", "State", "When", "#Attempts", "Last error"], tasks.map((task) => [
    [h("a", { class: "id", href: taskLink(task.queue, task.id) }, task.id), namesQueues && h("small", { class: "clip" }, task.queue)],
    stateBadge(task.state),
    timing(task, queues.get(task.queue), zone),
    count(task.attempts),
    h("span", { class: "clip muted", title: task.last_error }, visible(task.last_error)),
  ]));
}

/** Fills a page from replies that may be short. @param {string} queue @param {Query} filter @param {string} [from] */
async function fill(queue, filter, from) {
  /** @type {Task[]} */
  const tasks = [];
  let next = from;
  const until = performance.now() + searchTime;
  do {
    const page = await listTasks(queue, { ...filter, page_token: next, page_size: String(pageSize - tasks.length) });
    tasks.push(...page.tasks);
    next = page.next_page_token;
  } while (next && tasks.length < pageSize && performance.now() < until);
  return { tasks, next };
}

/** A page, the first with the likeliest tasks on top. @param {string} queue @param {Query} filter @param {string | undefined} from */
async function find(queue, filter, from) {
  const { tasks, next } = await fill(queue, filter, from), unfinished = !!next && tasks.length < pageSize;
  if (unfinished && !from && filter.id_contains && !filter.id_prefix) {
    // A whole id, or its start, is found at once among any number of tasks.
    for (const prefix of new Set([filter.id_contains, filter.id_contains.toLowerCase()])) {
      const page = await listTasks(queue, { ...filter, id_contains: "", id_prefix: prefix, page_size: String(pageSize) }).catch(unless("INVALID_ARGUMENT"));
      tasks.push(...page?.tasks.filter((task) => !isAmong(tasks, task)) ?? []);
    }
  }
  if (from || filter.order_by || !/\d/.test(filter.id_contains ?? "")) return { tasks, next, unfinished };
  return { tasks: await wholeNumberFirst(queue, filter, tasks, !!next && !unfinished), next, unfinished };
}

/**
 * Whoever types 123 wants order-123 before order-100123, however many pages of those there are.
 * @param {string} queue @param {Query} filter @param {Task[]} page @param {boolean} isFull
 */
async function wholeNumberFirst(queue, filter, page, isFull) {
  const whole = new RegExp(`(?<!\\d)${filter.id_contains?.replaceAll(".", "\\.")}(?!\\d)`, "i");
  const later = isFull ? (await fill(queue, { ...filter, whole_number: "true" })).tasks : [];
  return [...page, ...later.filter((task) => !isAmong(page, task))].sort((a, b) => Number(whole.test(b.id)) - Number(whole.test(a.id)));
}

/** @param {Task[]} tasks @param {Task} task */
const isAmong = (tasks, { queue, id }) => tasks.some((each) => each.queue === queue && each.id === id);

/** @param {URLSearchParams} query @param {Query} filter */
function filters(query, { id_contains: part, id_prefix: prefix, last_error: error, changed_by: operation, order_by: order = "" }) {
  const state = query.get("state"), offered = { "": true, next_attempt_at: mayWait(state), finished_at: mayHaveFinished(state) };
  return h("div", { class: "filters muted" },
    h("span", {}, orders[order].meaning),
    part && inForce("id", "Ids with ", h("code", {}, part)),
    prefix && inForce("prefix", "Ids that start with ", h("code", {}, visible(prefix))),
    error && inForce("error", "Last error ", h("code", {}, visible(error))),
    operation && inForce("operation", "Changed by ", h("code", {}, operation)),
    h("span", { class: "actions" }, Object.entries(offered).map(([name, applies]) => applies && name !== order &&
      h("a", { href: here({ order: orders[name].inAddress }), "data-key": name }, orders[name].label))));
}

/** The time that matters in the task's state, and what it is the time of. @param {Task} task @param {Queue | undefined} queue @param {string} [zone] */
function timing({ state, next_attempt_at: next, finished_at: finished }, queue, zone) {
  if (!next) return [moment(finished, false, zone), h("small", {}, "finished")];
  if (state === "RUNNING") return [moment(next, false, zone), h("small", {}, "under way")];
  const due = Date.parse(next) <= now();
  const outlook = queue?.paused ? "its queue is paused" : due && queue?.hold ? "its queue is holding" : `${due ? "was due" : "next attempt"} ${relative(next)}`;
  return [moment(next, false, zone), h("small", {}, outlook)];
}
