-- Only adds, so that nodes of the version before keep working, and never rebuilds or locks delayd_tasks.

-- +goose Up
CREATE TABLE IF NOT EXISTS delayd_outboxes (
    name          VARBINARY(1024) NOT NULL, -- its URL, without the password
    queue_prefix  VARBINARY(64)   NOT NULL,
    seen_at       BIGINT          NOT NULL, -- when a node last said that it has this outbox
    read_at       BIGINT          NOT NULL, -- when a node last read it
    relayed_until BIGINT          NOT NULL, -- no schedule that is waiting in it is older
    PRIMARY KEY (name, queue_prefix)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- MySQL has no ADD COLUMN IF NOT EXISTS, and each statement must be able to run again after a crash.
SET @alter = IF(EXISTS (SELECT 1 FROM information_schema.columns
        WHERE table_schema = DATABASE() AND table_name = 'delayd_queues' AND column_name = 'closing_until'), 'DO 0',
    'ALTER TABLE delayd_queues ADD COLUMN closing_until BIGINT NOT NULL DEFAULT 0');
PREPARE step FROM @alter;
EXECUTE step;
