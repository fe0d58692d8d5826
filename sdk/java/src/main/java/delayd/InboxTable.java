package delayd;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.sql.Connection;
import java.sql.SQLException;
import java.time.Instant;

/** One consumer's keys in delayd_inbox. */
record InboxTable(Transactions transactions, int isolation, String consumer) {
    /** Bounds a key and a consumer's name. A lax sql_mode would cut a longer one short, and so take two keys for one. */
    static final int COLUMN_SIZE = 128;

    private static final int MAX_DEADLOCKS = 10;
    private static final int PRUNE_BATCH = 1000;
    private static final int DUPLICATE_KEY = 1062;
    private static final int NO_SUCH_TABLE = 1146;
    private static final int DEADLOCK = 1213;

    static boolean fitsKey(String key) {
        return key != null && !key.isEmpty() && key.getBytes(UTF_8).length <= COLUMN_SIZE;
    }

    /** Runs the handler, unless the message's key has been committed before. */
    void once(Message message, Inbox.Handler handler) throws Exception {
        if (!fitsKey(message.key())) {
            throw Limits.invalid("key", "must have 1 to " + COLUMN_SIZE + " bytes");
        }
        for (int tries = 1; ; tries++) {
            try {
                transactions.run(isolation, transaction -> {
                    long now = System.currentTimeMillis();
                    record(transaction, message.key(), now);
                    handler.handle(transaction, message);
                    requireRecorded(transaction, message.key(), now);
                    return null;
                });
                return;
            } catch (NotRecorded refusal) {
                int code = refusal.why.getErrorCode();
                if (code == DUPLICATE_KEY) {
                    return;
                }
                if (code == NO_SUCH_TABLE) {
                    throw new SQLException("delayd_inbox is missing; `delayd inbox schema` prints its DDL", refusal.why);
                }
                // When a key's holder rolls back, MySQL has a deadlock among the waiters. The losers line up again.
                if (code != DEADLOCK || tries == MAX_DEADLOCKS) {
                    throw refusal.why;
                }
            }
        }
    }

    /** Waits for any open transaction that has the same key. */
    private void record(Connection transaction, String key, long now) throws NotRecorded {
        try (var insert = transaction.prepareStatement("INSERT INTO delayd_inbox (consumer, idempotency_key, received_at_ms) VALUES (?, ?, ?)")) {
            insert.setBytes(1, consumer.getBytes(UTF_8));
            insert.setBytes(2, key.getBytes(UTF_8));
            insert.setLong(3, now);
            insert.executeUpdate();
        } catch (SQLException e) {
            throw new NotRecorded(e);
        }
    }

    /**
     * A deadlock rolls back the whole transaction, and JDBC begins another without a word. If the handler
     * caught that and went on, a commit would keep the rest of its writes, with neither the first nor the key.
     * The time tells this row from one that a duplicate has committed since.
     */
    private void requireRecorded(Connection transaction, String key, long at) throws SQLException {
        try (var select = transaction.prepareStatement("SELECT 1 FROM delayd_inbox WHERE consumer = ? AND idempotency_key = ? AND received_at_ms = ?")) {
            select.setBytes(1, consumer.getBytes(UTF_8));
            select.setBytes(2, key.getBytes(UTF_8));
            select.setLong(3, at);
            try (var row = select.executeQuery()) {
                if (!row.next()) {
                    throw new SQLException("the transaction was rolled back while the handler ran, as by a deadlock; let the handler throw that error");
                }
            }
        }
    }

    /** Deletes in short transactions, so that callbacks do not wait behind it. */
    long prune(Instant through) throws SQLException {
        try {
            long pruned = 0;
            int deleted;
            do {
                deleted = transactions.run(isolation, transaction -> deleteOldest(transaction, through));
                pruned += deleted;
            } while (deleted == PRUNE_BATCH);
            return pruned;
        } catch (SQLException | RuntimeException e) {
            throw e;
        } catch (Exception e) {
            throw new SQLException(e);
        }
    }

    private int deleteOldest(Connection transaction, Instant through) throws SQLException {
        try (var delete = transaction.prepareStatement(
                "DELETE FROM delayd_inbox WHERE consumer = ? AND received_at_ms <= ? ORDER BY received_at_ms LIMIT " + PRUNE_BATCH)) {
            delete.setBytes(1, consumer.getBytes(UTF_8));
            delete.setLong(2, through.toEpochMilli());
            return delete.executeUpdate();
        }
    }

    /** Tells the inbox's own INSERT from a handler's, whose duplicate key must not pass for a duplicate callback. */
    private static final class NotRecorded extends Exception {
        private static final long serialVersionUID = 1;

        final SQLException why;

        NotRecorded(SQLException why) {
            super(why);
            this.why = why;
        }
    }
}
