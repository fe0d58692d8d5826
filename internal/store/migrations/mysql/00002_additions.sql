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
