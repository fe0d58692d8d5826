-- The same additions as in ../mysql, where the columns are explained.

-- +goose Up
ALTER TABLE delayd_queues ADD COLUMN failing_since INTEGER NOT NULL DEFAULT 0;
ALTER TABLE delayd_queues ADD COLUMN failing_error TEXT;
ALTER TABLE delayd_queues ADD COLUMN failing_told INTEGER NOT NULL DEFAULT 0;
