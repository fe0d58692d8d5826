CREATE TABLE IF NOT EXISTS delayd_inbox (
  consumer        VARBINARY(128) NOT NULL DEFAULT '',
  idempotency_key VARBINARY(128) NOT NULL,
  received_at_ms  BIGINT NOT NULL,
  PRIMARY KEY (consumer, idempotency_key),
  KEY delayd_inbox_age (received_at_ms)
) ENGINE = InnoDB;
