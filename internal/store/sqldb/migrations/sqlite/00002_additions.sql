-- The same additions as in ../mysql, where the columns are explained.

-- +goose Up
CREATE TABLE delayd_schedules (
    queue_num      INTEGER NOT NULL,
    name           TEXT    NOT NULL,
    rule           BLOB    NOT NULL,
    state          INTEGER NOT NULL,
    next_at        INTEGER NOT NULL,
    made_at        INTEGER NOT NULL,
    wake_at        INTEGER NOT NULL,
    withdraw_after INTEGER NOT NULL,
    token          INTEGER NOT NULL,
    lease_until    INTEGER NOT NULL DEFAULT 0,
    created_at     INTEGER NOT NULL,
    updated_at     INTEGER NOT NULL,
    payload        BLOB
);

CREATE UNIQUE INDEX delayd_schedules_name ON delayd_schedules (queue_num, name);
CREATE INDEX delayd_schedules_wake ON delayd_schedules (wake_at);

CREATE TABLE delayd_outboxes (
    name          TEXT    NOT NULL,
    queue_prefix  TEXT    NOT NULL,
    seen_at       INTEGER NOT NULL,
    read_at       INTEGER NOT NULL,
    relayed_until INTEGER NOT NULL,
    PRIMARY KEY (name, queue_prefix)
);

ALTER TABLE delayd_queues ADD COLUMN closing_until INTEGER NOT NULL DEFAULT 0;
ALTER TABLE delayd_queues ADD COLUMN worker_asked_at INTEGER NOT NULL DEFAULT 0;

ALTER TABLE delayd_operations ADD COLUMN claimed_until INTEGER NOT NULL DEFAULT 0;
ALTER TABLE delayd_operations ADD COLUMN locked BLOB;
ALTER TABLE delayd_operations ADD COLUMN max_matched INTEGER;
ALTER TABLE delayd_operations ADD COLUMN reversible INTEGER NOT NULL DEFAULT 0;
ALTER TABLE delayd_operations ADD COLUMN undone_by TEXT;

CREATE TABLE delayd_audit (
    num        INTEGER PRIMARY KEY,
    token      INTEGER NOT NULL UNIQUE,
    created_at INTEGER NOT NULL,
    actor      TEXT    NOT NULL,
    action     TEXT    NOT NULL,
    queue      TEXT    NOT NULL,
    detail     TEXT    NOT NULL,
    confirmed  INTEGER NOT NULL DEFAULT 0
);

CREATE INDEX delayd_audit_queue ON delayd_audit (queue, num);
CREATE INDEX delayd_audit_created ON delayd_audit (created_at);

ALTER TABLE delayd_queues ADD COLUMN used_at INTEGER NOT NULL DEFAULT 0;
CREATE INDEX delayd_queues_used ON delayd_queues (used_at);
CREATE INDEX delayd_queues_updated ON delayd_queues (updated_at);
