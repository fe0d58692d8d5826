// Calls the public REST API, and puts its failures into words.
/** @import { DeadGroup, Operation, Queue, Stats, Task } from "./types.js" */
import { memberSource } from "./json.js";

const tokenKey = "delayd-token";
const patience = 30_000;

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

/** @param {string} method @param {string} path @param {object} [body] */
async function send(method, path, body) {
  const headers = new Headers(body && { "Content-Type": "application/json" });
  if (token.get()) headers.set("Authorization", `Bearer ${token.get()}`);
  let response, text;
  try {
    response = await fetch(`v1/queues${path}`, { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(patience) });
    text = await response.text();
  } catch {
    const doubt = method === "GET" ? "" : " The change may or may not have been made.";
    throw new ApiError(0, "", `Check that it is running and that this computer can reach it.${doubt}`);
  }
  if (response.ok) return text;
  // A proxy in front of delayd answers in a format of its own.
  const refusal = response.headers.get("Content-Type")?.startsWith("application/json") ? JSON.parse(text) : {};
  throw new ApiError(response.status, refusal.details?.[0]?.reason ?? "", refusal.message ?? `The reply was HTTP ${response.status}.`);
}

/** @param {string} method @param {string} path @param {object} [body] */
const call = async (method, path, body) => JSON.parse(await send(method, path, body));

/** @param {...string} parts */
const path = (...parts) => parts.map((part) => `/${encodeURIComponent(part)}`).join("");

/** @returns {Promise<Queue[]>} */
export const listQueues = async () => (await call("GET", "")).queues;

/** @param {string} name @returns {Promise<Queue>} */
export const getQueue = (name) => call("GET", path(name));

/** @param {Queue} queue @returns {Promise<Queue>} */
export const putQueue = (queue) => call("PUT", path(queue.name), queue);

/** @param {string} name */
export const deleteQueue = (name) => call("DELETE", `${path(name)}?force=true`);

/** @param {string} name @param {"pause" | "resume"} verb */
export const changeQueue = (name, verb) => call("POST", `${path(name)}:${verb}`);

/** @param {string} name @returns {Promise<Stats>} */
export const getStats = (name) => call("GET", path(name, "stats"));

/**
 * @param {string} queue @param {Record<string, string>} query
 * @returns {Promise<{tasks: Task[], next_page_token: string}>}
 */
export const listTasks = (queue, query) =>
  call("GET", `${path(queue, "tasks")}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`);

/** @param {string} queue @param {string} id @returns {Promise<Task>} */
export async function getTask(queue, id) {
  const text = await send("GET", path(queue, "tasks", id));
  return { ...JSON.parse(text), payload: memberSource(text, "payload") };
}

/** @param {Task} task */
export const cancelTask = (task) => call("POST", `${path(task.queue, "tasks", task.id)}:cancel`);

/** Unlike randomUUID, this works on a page that came over plain HTTP. */
export const newId = () => `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;

/**
 * Returns what sends one change. Sent again as it was, it keeps its request id and is applied once.
 * @param {Task} task @param {"reschedule" | "replay"} verb
 */
export function taskChange(task, verb) {
  let sent = "", id = "";
  return (body = {}) => {
    if (JSON.stringify(body) !== sent) [sent, id] = [JSON.stringify(body), newId()];
    return call("POST", `${path(task.queue, "tasks", task.id)}:${verb}`, { ...body, request_id: id });
  };
}

/** @param {string} queue @returns {Promise<{groups: DeadGroup[], capped: boolean}>} */
export const listDeadGroups = (queue) => call("GET", path(queue, "deadGroups"));

/**
 * @param {string} queue @param {{filter: Operation["filter"], dry_run?: boolean, operation_id?: string, max_matched?: number}} request
 * @returns {Promise<Operation>}
 */
export const bulkReplay = (queue, request) => call("POST", `${path(queue, "tasks")}:bulkReplay`, request);

/** @param {string} queue @param {string} id @returns {Promise<Operation>} */
export const getOperation = (queue, id) => call("GET", path(queue, "operations", id));

/** @param {string} queue @param {string} id */
export const stopOperation = (queue, id) => call("POST", `${path(queue, "operations", id)}:stop`);

/**
 * Reads something about every queue, a few at a time so as not to flood the store.
 * @template T
 * @param {(name: string) => Promise<T>} read
 */
export async function eachQueue(read) {
  const queues = await listQueues();
  const results = [];
  while (queues.length) {
    results.push(...await Promise.all(queues.splice(0, 4).map(async (queue) => ({ queue, value: await read(queue.name).catch(unlessGone) }))));
  }
  return results.flatMap(({ queue, value }) => value ? [{ queue, value }] : []);
}

/** Turns "no such queue" into undefined. @param {unknown} error */
export function unlessGone(error) {
  if (error instanceof ApiError && error.reason === "QUEUE_NOT_FOUND") return undefined;
  throw error;
}
