// Calls the public REST API, and puts its failures into words.
/** @import { AuditEvent, Caller, DeadGroup, Operation, Queue, Relay, Schedule, Stats, Task, Totals } from "./types.js" */
import { memberSource, objectSources } from "./json.js";

/** @typedef {Record<string, string | undefined>} Query */

const tokenKey = "delayd-token";
const patience = 30_000;
let skew = 0;
/** How far ahead the clock of `delayd dev` is. @type {number | undefined} */
let moved;

/** The time by delayd's clock, which may differ from this computer's. */
export const now = () => Date.now() + (moved ?? skew);

export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem(tokenKey, value),
  forget: () => sessionStorage.removeItem(tokenKey),
};

export class ApiError extends Error {
  /** @param {number} status 0 if there was no reply. @param {string} reason @param {string} message */
  constructor(status, reason, message) {
    super(message);
    this.status = status;
    this.reason = reason;
  }
}

/** @param {unknown} error @returns {{title: string, detail: string}} */
export function explain(error) {
  const detail = error instanceof Error ? error.message : String(error);
  if (!(error instanceof ApiError)) return { title: "That did not work", detail };
  if (error.reason === "STORE_UNAVAILABLE") return { title: "delayd cannot reach its database", detail };
  /** @type {Record<number, string>} */
  const titles = { 0: "delayd is not answering", 401: "A valid token is needed", 403: "Not allowed", 404: "Not found", 429: "delayd is overloaded" };
  return { title: titles[error.status] ?? (error.status < 500 ? "delayd refused that" : "delayd could not answer"), detail };
}

/** @param {unknown} error @param {string} reason */
export const isRefusal = (error, reason) => error instanceof ApiError && error.reason === reason;

/** For catch: turns a refusal for one reason into undefined. @param {string} reason */
export const unless = (reason) => (/** @type {unknown} */ error) => {
  if (isRefusal(error, reason)) return undefined;
  throw error;
};

/** @param {string} method @param {string} path @param {object} [body] */
async function send(method, path, body) {
  const headers = new Headers(body && { "Content-Type": "application/json" });
  if (token.get()) headers.set("Authorization", `Bearer ${token.get()}`);
  const sent = Date.now();
  let response, text;
  try {
    response = await fetch(`v1/${path}`, { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(patience) });
    text = await response.text();
  } catch {
    const doubt = method === "GET" ? "" : " The change may or may not have been made.";
    throw new ApiError(0, "", `Check that it is running and that this computer can reach it.${doubt}`);
  }
  // The header is in whole seconds, and was written at some time during the call.
  const stamp = Date.parse(response.headers.get("Date") ?? "");
  if (stamp) skew = Math.max(0, stamp - Date.now()) + Math.min(0, stamp + 1000 - sent);
  if (response.ok) return text;
  // A proxy in front of delayd answers in a format of its own.
  const refusal = response.headers.get("Content-Type")?.startsWith("application/json") ? JSON.parse(text) : {};
  throw new ApiError(response.status, refusal.details?.[0]?.reason ?? "", refusal.message ?? `The reply was HTTP ${response.status}.`);
}

/** @param {string} method @param {string} path @param {object} [body] */
const call = async (method, path, body) => JSON.parse(await send(method, path, body));

/** @param {...string} parts */
function path(...parts) {
  // However they are escaped, "", "." and ".." would lead to another route.
  if (parts.some((part) => /^\.{0,2}$/.test(part))) throw new Error("name: must start with a letter or a digit");
  return ["queues", ...parts].map(encodeURIComponent).join("/");
}

/** @param {string} route @param {Query} query */
const asking = (route, query) => `${route}?${new URLSearchParams(Object.entries(query).flatMap(([name, value]) => value ? [[name, value]] : []))}`;

/** Reads a task or a schedule, and keeps its payload as source text. @param {string} source */
const withPayload = (source) => ({ ...JSON.parse(source), payload: memberSource(source, "payload") });

/** @returns {Promise<Caller>} */
export const getCaller = () => call("GET", "caller");

/** @param {{now: string}} clock */
function goBy(clock) {
  moved = Date.parse(clock.now) - Date.now();
  return clock.now;
}

/** Only `delayd dev` has this call. */
export const getClock = async () => goBy(await call("GET", "clock"));

/** @param {number} millis */
export const advanceClock = async (millis) => goBy(await call("POST", "clock:advance", { by: `${millis}ms` }));

/** @returns {Promise<Relay[]>} */
export const listRelays = async () => (await call("GET", "relays")).relays;

/** @returns {Promise<Totals>} */
export const getTotals = () => call("GET", "totals");

/** @param {Query} query @returns {Promise<{events: AuditEvent[], next_page_token: string}>} */
export const listAudit = (query) => call("GET", asking("audit", query));

/** @param {Query} query @returns {Promise<{queues: Queue[], next_page_token?: string}>} */
export const listQueues = (query) => call("GET", asking(path(), query));

/** @param {string} name @returns {Promise<Queue>} */
export const getQueue = (name) => call("GET", path(name));

/** @param {Queue} queue @returns {Promise<Queue>} */
export const putQueue = (queue) => call("PUT", path(queue.name), queue);

/** @param {string} name @param {number} most How many unfinished and dead tasks may go with it. */
export const deleteQueue = (name, most) => call("DELETE", `${path(name)}?force=true&max_tasks=${most}`);

/** @param {string} name @param {"pause" | "resume"} verb */
export const changeQueue = (name, verb) => call("POST", `${path(name)}:${verb}`);

/** @param {string} name @returns {Promise<Stats>} */
export const getStats = (name) => call("GET", path(name, "stats"));

/** @param {string} name @returns {Promise<Stats>} */
export const getExactStats = (name) => call("GET", `${path(name, "stats")}?exact=true`);

/** @param {string} queue @param {Query} query @returns {Promise<{count: number, capped: boolean}>} */
export const countTasks = (queue, query) => call("GET", asking(`${path(queue, "tasks")}:count`, query));

/** @param {string} queue @param {Query} query @returns {Promise<{tasks: Task[], next_page_token: string}>} */
export const listTasks = (queue, query) => call("GET", asking(path(queue, "tasks"), query));

/** @param {string} queue @param {Query} query @returns {Promise<{tasks: Task[], next_page_token: string}>} */
export async function listWholeTasks(queue, query) {
  const text = await send("GET", asking(path(queue, "tasks"), { ...query, include_payload: "true" }));
  return { ...JSON.parse(text), tasks: objectSources(memberSource(text, "tasks") ?? "").map(withPayload) };
}

/** @param {string} queue @param {string} id @returns {Promise<Task>} */
export const getTask = async (queue, id) => withPayload(await send("GET", path(queue, "tasks", id)));

/** @param {Task} task @returns {Promise<{outcome: string, task: Task}>} */
export const cancelTask = (task) => call("POST", `${path(task.queue, "tasks", task.id)}:cancel`);

/** @param {Task} task */
export const eraseTask = (task) => call("POST", `${path(task.queue, "tasks", task.id)}:erase`);

/** Unlike randomUUID, this works on a page that came over plain HTTP. */
export const newId = () => `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;

/**
 * Returns what sends one change. Sent again as it was, it keeps its request id and is applied once.
 * The conditions are no part of what makes it the same change.
 * @param {string} route
 */
function once(route) {
  let sent = "", id = "";
  return (body = {}, conditions = {}) => {
    if (JSON.stringify(body) !== sent) [sent, id] = [JSON.stringify(body), newId()];
    return call("POST", route, { ...body, ...conditions, request_id: id });
  };
}

/** @param {Task} task @param {"reschedule" | "replay"} verb */
export const taskChange = (task, verb) => once(`${path(task.queue, "tasks", task.id)}:${verb}`);

/** @param {string} queue */
export const taskScheduler = (queue) => once(path(queue, "tasks"));

/** @param {string} queue @returns {Promise<{groups: DeadGroup[], capped: boolean}>} */
export const listDeadGroups = (queue) => call("GET", path(queue, "deadGroups"));

/** @typedef {Pick<Operation, "queue" | "action" | "filter" | "by" | "undoes">} Bulk */

/**
 * Previews or starts an operation, or with the id of a stopped one resumes it.
 * @param {Bulk} bulk @param {{dry_run?: boolean, operation_id?: string, max_matched?: number}} options
 * @returns {Promise<Operation>}
 */
export function sendBulk({ queue, action, filter, by, undoes }, { max_matched, ...options }) {
  if (undoes) return call("POST", `${path(queue, "operations", undoes)}:undo`, options);
  return call("POST", `${path(queue, "tasks")}:bulk${action[0]}${action.slice(1).toLowerCase()}`, { filter, by, max_matched, ...options });
}

/** @param {string} queue @param {Query} query @returns {Promise<{operations: Operation[], next_page_token: string}>} */
export const listOperations = (queue, query) => call("GET", asking(path(queue, "operations"), query));

/** @param {string} queue @param {string} id @returns {Promise<Operation>} */
export const getOperation = (queue, id) => call("GET", path(queue, "operations", id));

/** @param {string} queue @param {string} id */
export const stopOperation = (queue, id) => call("POST", `${path(queue, "operations", id)}:stop`);

/** @param {string} queue @param {Query} query @returns {Promise<{schedules: Schedule[], next_page_token: string}>} */
export const listSchedules = (queue, query) => call("GET", asking(path(queue, "schedules"), query));

/** @param {string} queue @param {string} name @returns {Promise<Schedule>} */
export const getSchedule = async (queue, name) => withPayload(await send("GET", path(queue, "schedules", name)));

/** @param {string} queue @param {string} name @param {Query} query @returns {Promise<{tasks: Task[], next_page_token: string}>} */
export const listRuns = (queue, name, query) => call("GET", asking(path(queue, "schedules", name, "runs"), query));

/** @param {Schedule} schedule */
export const putSchedule = (schedule) => call("PUT", path(schedule.queue, "schedules", schedule.name), schedule);

/** @param {Schedule} schedule @param {"pause" | "resume" | "delete"} verb */
export function changeSchedule({ queue, name }, verb) {
  return verb === "delete" ? call("DELETE", path(queue, "schedules", name)) : call("POST", `${path(queue, "schedules", name)}:${verb}`);
}

/**
 * Reads something about each queue that still exists, a few at a time so as not to flood the store.
 * @template T
 * @param {string[]} names @param {(name: string) => Promise<T>} read
 * @returns {Promise<Map<string, T>>}
 */
export async function eachQueue(names, read) {
  const results = new Map(), left = [...new Set(names)];
  while (left.length) {
    const some = left.splice(0, 4), values = await Promise.all(some.map((name) => read(name).catch(unless("QUEUE_NOT_FOUND"))));
    some.forEach((name, i) => values[i] && results.set(name, values[i]));
  }
  return results;
}
