-- The same additions as in ../mysql, where the columns are explained.

-- +goose Up
CREATE TABLE delayd_outboxes (
    name          TEXT    NOT NULL,
    queue_prefix  TEXT    NOT NULL,
    seen_at       INTEGER NOT NULL,
    read_at       INTEGER NOT NULL,
    relayed_until INTEGER NOT NULL,
    PRIMARY KEY (name, queue_prefix)
);

ALTER TABLE delayd_queues ADD COLUMN closing_until INTEGER NOT NULL DEFAULT 0;
