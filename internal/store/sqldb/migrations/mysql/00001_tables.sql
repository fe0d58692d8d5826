-- DDL commits by itself, so every statement can be run again after a crash.
-- Times are Unix milliseconds, 0 for none. Names are bytes, so that case matters.

-- +goose Up
CREATE TABLE IF NOT EXISTS delayd_deployment (
    singleton TINYINT       NOT NULL PRIMARY KEY,
    name      VARBINARY(32) NOT NULL
) ENGINE = InnoDB;

INSERT INTO delayd_deployment VALUES (1, LEFT(SHA2(CONCAT(UUID(), RAND()), 256), 12))
    ON DUPLICATE KEY UPDATE singleton = singleton;

CREATE TABLE IF NOT EXISTS delayd_queues (
    num          INT            NOT NULL AUTO_INCREMENT PRIMARY KEY,
    name         VARBINARY(64)  NULL UNIQUE, -- NULL once deleted
    settings     MEDIUMBLOB     NOT NULL,
    version      BIGINT         NOT NULL,
    paused       TINYINT        NOT NULL DEFAULT 0,
    created_at   BIGINT         NOT NULL,
    updated_at   BIGINT         NOT NULL,
    rate_free_us BIGINT         NOT NULL DEFAULT 0, -- max_rate's first unreserved microsecond
    hold_since   BIGINT         NOT NULL DEFAULT 0,
    hold_seen_at BIGINT         NOT NULL DEFAULT 0, -- when a node last said that it is holding
    hold_reason  VARBINARY(512) NOT NULL DEFAULT '',
    dead_told_at BIGINT         NOT NULL DEFAULT 0  -- deaths up to here have had their alert
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS delayd_tasks (
    queue_num    INT            NOT NULL,
    id           VARBINARY(128) NOT NULL,
    state        TINYINT        NOT NULL, -- a RUNNING task keeps its waiting state and has a lease
    wake_at      BIGINT         NOT NULL, -- the next attempt; once finished, when it finished
    token        BIGINT         NOT NULL,
    attempts     INT            NOT NULL DEFAULT 0,
    failures     INT            NOT NULL DEFAULT 0,
    started_at   BIGINT         NOT NULL DEFAULT 0,
    lease_until  BIGINT         NOT NULL DEFAULT 0,
    due_at       BIGINT         NOT NULL,
    created_at   BIGINT         NOT NULL,
    task_key     VARBINARY(32)  NOT NULL,
    content_type VARBINARY(128) NULL, -- NULL for application/json
    traceparent  VARBINARY(55)  NULL,
    last_error   VARBINARY(512) NULL,
    history      MEDIUMBLOB     NULL,
    payload      MEDIUMBLOB     NULL,
    PRIMARY KEY (queue_num, id),
    KEY delayd_tasks_wake (queue_num, state, wake_at, id)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS delayd_operations (
    queue_num   INT            NOT NULL,
    id          VARBINARY(128) NOT NULL,
    request     BLOB           NOT NULL,
    actor       VARBINARY(255) NOT NULL,
    matched     BIGINT         NOT NULL,
    changed     BIGINT         NOT NULL DEFAULT 0,
    after_id    VARBINARY(128) NOT NULL DEFAULT '', -- tasks up to this id are done
    token       BIGINT         NOT NULL DEFAULT 0,
    lease_until BIGINT         NOT NULL DEFAULT 0,
    stopped     TINYINT        NOT NULL DEFAULT 0,
    created_at  BIGINT         NOT NULL,
    finished_at BIGINT         NOT NULL DEFAULT 0,
    PRIMARY KEY (queue_num, id),
    KEY delayd_operations_finished (finished_at)
) ENGINE = InnoDB;
