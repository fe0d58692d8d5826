-- MySQL 5.7 takes no expression as a default, so a trigger sets created_at_ms.
CREATE TABLE IF NOT EXISTS delayd_outbox (
  id            BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,

  -- Set by the writer. The columns are wider than delayd's limits, so that a
  -- value which a lax sql_mode cuts short is still too long, and is refused.
  op            VARCHAR(32) NOT NULL,  -- schedule, replace, reschedule or cancel
  queue         VARCHAR(255) NOT NULL,
  task_id       VARCHAR(255) NOT NULL,
  delay_ms      BIGINT NULL,           -- from the insert; or else
  due_at_ms     BIGINT NULL,           -- Unix milliseconds
  payload       MEDIUMBLOB NULL,
  content_type  VARCHAR(255) NULL,
  traceparent   VARCHAR(255) NULL,

  -- Why delayd refused the row. Clear it to try again.
  error         TEXT NULL,

  -- Set by the trigger: Unix milliseconds, rounded up, in any time zone.
  -- The default is in the year 9999, so that without the trigger nothing fires early.
  created_at_ms BIGINT NOT NULL DEFAULT 253402300799000,
  -- The order of reading: cancels, then the rest, and never refused rows.
  lane          TINYINT
    AS (CASE WHEN error <> '' THEN 2 WHEN LOWER(TRIM(op)) = 'cancel' THEN 0 ELSE 1 END) STORED,
  KEY delayd_outbox_lane (lane, id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TRIGGER delayd_outbox_stamp BEFORE INSERT ON delayd_outbox FOR EACH ROW
  SET NEW.created_at_ms = (TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) + 999) DIV 1000;
