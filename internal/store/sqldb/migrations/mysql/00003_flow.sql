-- Never rebuilds or locks delayd_tasks.

-- +goose Up
-- delayd_queues.used_at is no longer used. It stays, because version 2 looks for it to tell whether it has run.

-- failing_since is the first failure that no success has followed, or 0, and failing_error is its error.
-- failing_told is the failing_since that an alert has told of, until another has told of the recovery.
-- line_spacing_us is the time between the successes of a target that lines requests up, as a node saw it at line_seen_at.
-- line_best_us is what a request takes there when it need not wait.
-- The keys find the few queues that are in trouble.
SET @alter = IF(EXISTS (SELECT 1 FROM information_schema.columns
        WHERE table_schema = DATABASE() AND table_name = 'delayd_queues' AND column_name = 'failing_since'), 'DO 0',
    'ALTER TABLE delayd_queues
        ADD COLUMN failing_since BIGINT NOT NULL DEFAULT 0,
        ADD COLUMN failing_error BLOB   NULL,
        ADD COLUMN failing_told  BIGINT NOT NULL DEFAULT 0,
        ADD COLUMN line_spacing_us BIGINT NOT NULL DEFAULT 0,
        ADD COLUMN line_best_us    BIGINT NOT NULL DEFAULT 0,
        ADD COLUMN line_seen_at    BIGINT NOT NULL DEFAULT 0,
        ADD KEY delayd_queues_failing (failing_since),
        ADD KEY delayd_queues_told (failing_told),
        ADD KEY delayd_queues_holding (hold_since)');
PREPARE step FROM @alter;
EXECUTE step;

-- version counts a schedule's puts. next_reading is what its zone's clocks show at next_at, by the rules of the node that wrote it.
-- The key finds the schedules that were last worked on while the store's clock was ahead.
SET @alter = IF(EXISTS (SELECT 1 FROM information_schema.columns
        WHERE table_schema = DATABASE() AND table_name = 'delayd_schedules' AND column_name = 'version'), 'DO 0',
    'ALTER TABLE delayd_schedules
        ADD COLUMN version      BIGINT NOT NULL DEFAULT 1,
        ADD COLUMN next_reading BIGINT NOT NULL DEFAULT 0,
        ADD COLUMN caught_up_at BIGINT NOT NULL DEFAULT 0,
        ADD KEY delayd_schedules_made (made_at)');
PREPARE step FROM @alter;
EXECUTE step;

-- Steps forward of this database's clock, until they have been undone and mended.
CREATE TABLE IF NOT EXISTS delayd_clock_jumps (
    jumped_to BIGINT NOT NULL PRIMARY KEY,
    jumped_by BIGINT NOT NULL
) ENGINE = InnoDB;

-- In schema 2, a time in lease_until showed that a node of schema 1 was still running, and a row of queue 0 drew such nodes out.
-- They could answer a cancel and keep no record of it, so an operation from their time must never be undone.
SET @update = IF(EXISTS (SELECT 1 FROM information_schema.columns
        WHERE table_schema = DATABASE() AND table_name = 'delayd_operations' AND column_name = 'lease_until'),
    'UPDATE delayd_operations SET reversible = 0 WHERE created_at <= (SELECT until_at FROM
        (SELECT MAX(lease_until) + 15000 AS until_at FROM delayd_operations WHERE lease_until BETWEEN 1 AND 4611686018427387903) latest)', 'DO 0');
PREPARE step FROM @update;
EXECUTE step;

DELETE FROM delayd_operations WHERE queue_num = 0;

SET @alter = IF(EXISTS (SELECT 1 FROM information_schema.columns
        WHERE table_schema = DATABASE() AND table_name = 'delayd_operations' AND column_name = 'lease_until'),
    'ALTER TABLE delayd_operations DROP COLUMN lease_until', 'DO 0');
PREPARE step FROM @alter;
EXECUTE step;
