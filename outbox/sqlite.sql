CREATE TABLE IF NOT EXISTS delayd_outbox (
  id            INTEGER PRIMARY KEY AUTOINCREMENT,

  -- Set by the writer.
  op            TEXT NOT NULL,  -- schedule, reschedule or cancel
  queue         TEXT NOT NULL,
  task_id       TEXT NOT NULL,
  delay_ms      INTEGER,        -- from the insert; or else
  due_at_ms     INTEGER,        -- Unix milliseconds
  payload       BLOB,
  content_type  TEXT,
  traceparent   TEXT,

  -- Why delayd refused the row. Clear it to try again.
  error         TEXT,

  -- Set by the database: Unix milliseconds, rounded up.
  created_at_ms INTEGER NOT NULL DEFAULT (CAST(ROUND((julianday('now') - 2440587.5) * 86400000) AS INTEGER) + 1),
  -- The order of reading: cancels, then the rest, and never refused rows.
  lane          INTEGER
    AS (CASE WHEN error <> '' THEN 2 WHEN LOWER(TRIM(op)) = 'cancel' THEN 0 ELSE 1 END) STORED
);
CREATE INDEX IF NOT EXISTS delayd_outbox_lane ON delayd_outbox (lane, id);
