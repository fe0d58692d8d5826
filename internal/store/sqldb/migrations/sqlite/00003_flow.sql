-- The same changes as in ../mysql, where the columns are explained.

-- +goose Up
ALTER TABLE delayd_queues ADD COLUMN failing_since INTEGER NOT NULL DEFAULT 0;
ALTER TABLE delayd_queues ADD COLUMN failing_error TEXT;
ALTER TABLE delayd_queues ADD COLUMN failing_told INTEGER NOT NULL DEFAULT 0;
ALTER TABLE delayd_queues ADD COLUMN line_spacing_us INTEGER NOT NULL DEFAULT 0;
ALTER TABLE delayd_queues ADD COLUMN line_best_us INTEGER NOT NULL DEFAULT 0;
ALTER TABLE delayd_queues ADD COLUMN line_seen_at INTEGER NOT NULL DEFAULT 0;
CREATE INDEX delayd_queues_failing ON delayd_queues (failing_since);
CREATE INDEX delayd_queues_told ON delayd_queues (failing_told);
CREATE INDEX delayd_queues_holding ON delayd_queues (hold_since);

ALTER TABLE delayd_schedules ADD COLUMN version INTEGER NOT NULL DEFAULT 1;
ALTER TABLE delayd_schedules ADD COLUMN next_reading INTEGER NOT NULL DEFAULT 0;
ALTER TABLE delayd_schedules ADD COLUMN caught_up_at INTEGER NOT NULL DEFAULT 0;
CREATE INDEX delayd_schedules_made ON delayd_schedules (made_at);

CREATE TABLE delayd_clock_jumps (
    jumped_to INTEGER NOT NULL PRIMARY KEY,
    jumped_by INTEGER NOT NULL
);

UPDATE delayd_operations SET reversible = 0 WHERE created_at <= (SELECT until_at FROM
    (SELECT MAX(lease_until) + 15000 AS until_at FROM delayd_operations WHERE lease_until BETWEEN 1 AND 4611686018427387903) latest);
DELETE FROM delayd_operations WHERE queue_num = 0;
ALTER TABLE delayd_operations DROP COLUMN lease_until;
