// The replies of the REST API, as far as the console reads them. Times and durations are text.

/** @typedef {"SCHEDULED" | "RUNNING" | "RETRYING" | "SUCCEEDED" | "CANCELLED" | "DEAD"} State */

/**
 * @typedef {object} Task
 * @property {string} queue
 * @property {string} id
 * @property {string} key
 * @property {State} state
 * @property {string} [due_at]
 * @property {string} [next_attempt_at]
 * @property {number} attempts
 * @property {string} [payload] The JSON's source text, never parsed.
 * @property {string} [payload_base64]
 * @property {string} content_type
 * @property {string} created_at
 * @property {string} [finished_at]
 * @property {string} last_error
 * @property {TaskEvent[]} history
 */

/**
 * @typedef {object} TaskEvent
 * @property {"ATTEMPT" | "RESCHEDULE" | "CANCEL" | "REPLAY" | "REPLACE" | "UNDO"} type
 * @property {string} at
 * @property {number} [attempt]
 * @property {string} [duration]
 * @property {"SUCCEEDED" | "FAILED" | "SNOOZED" | "REFUSED" | "HELD" | "UNKNOWN" | "RELEASED" | "EXPIRED"} [result]
 * @property {number} [status]
 * @property {string} [reply]
 * @property {string} [error]
 * @property {string} [actor]
 * @property {string} [operation_id]
 * @property {string} [old_time]
 * @property {string} [new_time]
 */

/**
 * @typedef {object} Queue
 * @property {string} name
 * @property {{url: string}} [http]
 * @property {{address: string}} [grpc]
 * @property {{url: string}} [amqp]
 * @property {{}} [pull]
 * @property {string} [timeout]
 * @property {{max_attempts?: number}} retry
 * @property {number} [max_rate]
 * @property {boolean} [paused]
 * @property {string} [etag]
 * @property {string} [if_etag]
 */

/**
 * @typedef {object} Stats
 * @property {Record<Lowercase<State>, number>} counts
 * @property {number} overdue
 * @property {string} oldest_overdue_age
 * @property {{start: string, count: number}[]} due_per_minute
 * @property {string[]} capped
 * @property {boolean} paused
 * @property {{since: string, reason: string}} [hold]
 */

/** @typedef {{last_error: string, count: number, latest_at: string, example_id: string}} DeadGroup */

/**
 * @typedef {object} Operation
 * @property {string} queue
 * @property {string} id
 * @property {"REPLAY" | "CANCEL" | "RUN" | "POSTPONE" | "UNDO"} action
 * @property {{state?: State, id_prefix?: string, last_error?: string, due_from?: string, due_before?: string}} filter
 * @property {string} [by]
 * @property {number} matched
 * @property {number} changed
 * @property {boolean} done
 * @property {boolean} stopped
 * @property {Task[]} sample
 * @property {string} actor
 * @property {string} [created_at]
 * @property {string} [finished_at]
 */

/**
 * What the router shows. With refresh, the page is built again after that many milliseconds.
 * @typedef {{title: string, body: import("./dom.js").Child, refresh?: number}} Page
 */

export {};
