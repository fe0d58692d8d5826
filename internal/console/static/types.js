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
 * @property {"ATTEMPT" | "RESCHEDULE" | "CANCEL" | "REPLAY" | "REPLACE" | "UNDO" | "ERASE"} type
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
 * @property {{max_attempts?: number, min_backoff?: string, max_backoff?: string, schedule?: string[]}} retry
 * @property {string} [expire_after]
 * @property {string} [retention]
 * @property {boolean} [exact]
 * @property {boolean} [fair]
 * @property {number} [max_batch]
 * @property {number} [max_concurrency]
 * @property {{since: string, reason: string}} [hold]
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
 * @property {{since: string, error: string}} [failing]
 * @property {string} [last_success_at]
 * @property {{at: string, error: string}} [last_failure]
 * @property {string} [worker_asked_at]
 * @property {number} [concurrency_limit]
 * @property {{group: string, overdue: number}[]} overdue_groups
 */

/**
 * @typedef {object} Totals
 * @property {number} queues
 * @property {Record<"scheduled" | "running" | "retrying" | "dead", number>} counts
 * @property {number} overdue
 * @property {{start: string, count: number, busiest_queue: string, busiest_count: number}[]} due_per_minute
 * @property {string[]} capped
 * @property {string[]} failing_queues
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
 * @property {number} [max_matched]
 * @property {number} passed_over
 * @property {string} [undoes]
 * @property {string} [undone_by]
 * @property {number} [restored]
 * @property {{due_at_once: number, dead: number, blocked_by: string[], capped: boolean}} [forecast]
 */

/**
 * @typedef {object} Schedule
 * @property {string} queue
 * @property {string} name
 * @property {string} [cron]
 * @property {string} [every]
 * @property {string} [time_zone]
 * @property {"LATEST" | "ALL"} [catch_up]
 * @property {"ALLOW" | "SKIP"} [overlap]
 * @property {string} [payload] As in a Task.
 * @property {string} [payload_base64]
 * @property {string} [content_type]
 * @property {boolean} [paused]
 * @property {string[]} [next_times]
 * @property {{id: string, state: State, due_at: string}} [last_run]
 * @property {string} [etag]
 * @property {string} [if_etag]
 */

/** @typedef {{time: string, actor: string, action: string, queue: string, detail: string, unconfirmed: boolean}} AuditEvent */

/** @typedef {{name: string, role: "read" | "work" | "write" | "admin", queue_prefixes: string[], bulk: boolean}} Caller */

/**
 * @typedef {object} Relay
 * @property {string} outbox
 * @property {string} queue_prefix
 * @property {string} [lag]
 * @property {boolean} local
 * @property {boolean} working
 * @property {string} error
 * @property {number} refused
 * @property {boolean} capped
 * @property {{id: number, op: string, queue: string, task_id: string, error: string}[]} refused_rows
 */

/**
 * What the router shows. With refresh, the page is built again after that many milliseconds.
 * @typedef {{title: string, body: import("./dom.js").Child, refresh?: number}} Page
 */

export {};
