-- The same tables as in ../mysql, where the columns are explained.

-- +goose Up
CREATE TABLE delayd_deployment (
    singleton INTEGER PRIMARY KEY,
    name      TEXT NOT NULL
);

INSERT INTO delayd_deployment VALUES (1, lower(hex(randomblob(6))));

CREATE TABLE delayd_queues (
    num          INTEGER PRIMARY KEY AUTOINCREMENT,
    name         TEXT    UNIQUE,
    settings     BLOB    NOT NULL,
    version      INTEGER NOT NULL,
    paused       INTEGER NOT NULL DEFAULT 0,
    created_at   INTEGER NOT NULL,
    updated_at   INTEGER NOT NULL,
    rate_free_us INTEGER NOT NULL DEFAULT 0,
    hold_since   INTEGER NOT NULL DEFAULT 0,
    hold_seen_at INTEGER NOT NULL DEFAULT 0,
    hold_reason  TEXT    NOT NULL DEFAULT '',
    dead_told_at INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE delayd_tasks (
    queue_num    INTEGER NOT NULL,
    id           TEXT    NOT NULL,
    state        INTEGER NOT NULL,
    wake_at      INTEGER NOT NULL,
    token        INTEGER NOT NULL,
    attempts     INTEGER NOT NULL DEFAULT 0,
    failures     INTEGER NOT NULL DEFAULT 0,
    started_at   INTEGER NOT NULL DEFAULT 0,
    lease_until  INTEGER NOT NULL DEFAULT 0,
    due_at       INTEGER NOT NULL,
    created_at   INTEGER NOT NULL,
    task_key     TEXT    NOT NULL,
    content_type TEXT,
    traceparent  TEXT,
    last_error   TEXT,
    history      BLOB,
    payload      BLOB
);

CREATE UNIQUE INDEX delayd_tasks_id ON delayd_tasks (queue_num, id);
CREATE INDEX delayd_tasks_wake ON delayd_tasks (queue_num, state, wake_at, id);

CREATE TABLE delayd_operations (
    queue_num   INTEGER NOT NULL,
    id          TEXT    NOT NULL,
    request     BLOB    NOT NULL,
    actor       TEXT    NOT NULL,
    matched     INTEGER NOT NULL,
    changed     INTEGER NOT NULL DEFAULT 0,
    after_id    TEXT    NOT NULL DEFAULT '',
    token       INTEGER NOT NULL DEFAULT 0,
    lease_until INTEGER NOT NULL DEFAULT 0,
    stopped     INTEGER NOT NULL DEFAULT 0,
    created_at  INTEGER NOT NULL,
    finished_at INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (queue_num, id)
);

CREATE INDEX delayd_operations_finished ON delayd_operations (finished_at);
