-- Only adds, and never rebuilds or locks delayd_tasks.

-- +goose Up
-- failing_since is the first failure that no success has followed, or 0, and failing_error is its error.
-- failing_told is the failing_since that an alert has told of, until another has told of the recovery.
SET @alter = IF(EXISTS (SELECT 1 FROM information_schema.columns
        WHERE table_schema = DATABASE() AND table_name = 'delayd_queues' AND column_name = 'failing_since'), 'DO 0',
    'ALTER TABLE delayd_queues
        ADD COLUMN failing_since BIGINT NOT NULL DEFAULT 0,
        ADD COLUMN failing_error BLOB   NULL,
        ADD COLUMN failing_told  BIGINT NOT NULL DEFAULT 0');
PREPARE step FROM @alter;
EXECUTE step;
