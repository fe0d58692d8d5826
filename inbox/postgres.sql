CREATE TABLE IF NOT EXISTS delayd_inbox (
  consumer        TEXT COLLATE "C" NOT NULL DEFAULT '',
  idempotency_key TEXT COLLATE "C" NOT NULL,
  received_at_ms  BIGINT NOT NULL,
  PRIMARY KEY (consumer, idempotency_key)
);
CREATE INDEX IF NOT EXISTS delayd_inbox_age ON delayd_inbox (received_at_ms);
