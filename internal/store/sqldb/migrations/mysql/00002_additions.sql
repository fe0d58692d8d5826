-- Only adds, so that nodes of the version before keep working, and never rebuilds or locks delayd_tasks.

-- +goose Up
CREATE TABLE IF NOT EXISTS delayd_schedules (
    queue_num      INT           NOT NULL,
    name           VARBINARY(64) NOT NULL,
    rule           BLOB          NOT NULL,
    state          TINYINT       NOT NULL,
    next_at        BIGINT        NOT NULL, -- the first time whose occurrence may not have been made
    made_at        BIGINT        NOT NULL, -- when occurrences were last made
    wake_at        BIGINT        NOT NULL, -- from when there is work to do
    withdraw_after BIGINT        NOT NULL, -- a change has outdated the occurrences after it
    token          BIGINT        NOT NULL,
    lease_until    BIGINT        NOT NULL DEFAULT 0,
    created_at     BIGINT        NOT NULL,
    updated_at     BIGINT        NOT NULL,
    payload        MEDIUMBLOB    NULL,
    PRIMARY KEY (queue_num, name),
    KEY delayd_schedules_wake (wake_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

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
    'ALTER TABLE delayd_queues
        ADD COLUMN closing_until   BIGINT NOT NULL DEFAULT 0,
        ADD COLUMN worker_asked_at BIGINT NOT NULL DEFAULT 0');
PREPARE step FROM @alter;
EXECUTE step;

-- claimed_until takes over from lease_until, which is left to nodes of the version before.
-- locked lists the stretches of ids to come back to. max_matched is NULL for no limit.
SET @alter = IF(EXISTS (SELECT 1 FROM information_schema.columns
        WHERE table_schema = DATABASE() AND table_name = 'delayd_operations' AND column_name = 'claimed_until'), 'DO 0',
    'ALTER TABLE delayd_operations
        ADD COLUMN claimed_until BIGINT         NOT NULL DEFAULT 0,
        ADD COLUMN locked        BLOB           NULL,
        ADD COLUMN max_matched   BIGINT         NULL,
        ADD COLUMN reversible    TINYINT        NOT NULL DEFAULT 0,
        ADD COLUMN undone_by     VARBINARY(128) NULL');
PREPARE step FROM @alter;
EXECUTE step;

CREATE TABLE IF NOT EXISTS delayd_audit (
    num        BIGINT         NOT NULL AUTO_INCREMENT PRIMARY KEY,
    token      BIGINT         NOT NULL UNIQUE, -- by which its writer finds it again
    created_at BIGINT         NOT NULL,
    actor      VARBINARY(255) NOT NULL,
    action     VARBINARY(64)  NOT NULL,
    queue      VARBINARY(64)  NOT NULL,
    detail     BLOB           NOT NULL,
    confirmed  TINYINT        NOT NULL DEFAULT 0,
    KEY delayd_audit_queue (queue, num),
    KEY delayd_audit_created (created_at)
) ENGINE = InnoDB;

-- used_at is when a node last said that it was about to write tasks. The keys find the queues that have changed.
SET @alter = IF(EXISTS (SELECT 1 FROM information_schema.columns
        WHERE table_schema = DATABASE() AND table_name = 'delayd_queues' AND column_name = 'used_at'), 'DO 0',
    'ALTER TABLE delayd_queues
        ADD COLUMN used_at BIGINT NOT NULL DEFAULT 0,
        ADD KEY delayd_queues_used (used_at),
        ADD KEY delayd_queues_updated (updated_at)');
PREPARE step FROM @alter;
EXECUTE step;
