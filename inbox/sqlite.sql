CREATE TABLE IF NOT EXISTS delayd_inbox (
  consumer        TEXT NOT NULL DEFAULT '',
  idempotency_key TEXT NOT NULL,
  received_at_ms  INTEGER NOT NULL,
  PRIMARY KEY (consumer, idempotency_key)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS delayd_inbox_age ON delayd_inbox (received_at_ms);
