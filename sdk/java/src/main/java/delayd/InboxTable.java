package delayd;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.sql.Connection;
import java.sql.SQLException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;

/** One consumer's keys in delayd_inbox. */
record InboxTable(Transactions transactions, int isolation, String consumer) {
    /** Bounds a key and a consumer's name. A lax sql_mode would cut a longer one short, and so take two keys for one. */
    static final int COLUMN_SIZE = 128;

    private static final int MAX_SETBACKS = 10;
    private static final int PRUNE_BATCH = 1000;

    static boolean fitsKey(String key) {
        return key != null && !key.isEmpty() && key.getBytes(UTF_8).length <= COLUMN_SIZE;
    }

    static String key(String key) {
        if (!fitsKey(key)) {
            throw Limits.invalid("key", "must have 1 to " + COLUMN_SIZE + " bytes");
        }
        return key;
    }

    /** Runs the handler on the messages whose keys have not been committed before, if there are any. */
    void once(List<Message> messages, Inbox.BatchHandler handler) throws Exception {
        var fresh = new LinkedHashMap<String, Message>();
        messages.forEach(message -> fresh.putIfAbsent(key(message.key()), message));
        for (int setbacks = 0; !fresh.isEmpty(); ) {
            // Batches that overlap take their locks in the same order, so one waits for the other.
            List<String> keys = fresh.keySet().stream().sorted().toList();
            try {
                transactions.run(isolation, transaction -> {
                    long now = System.currentTimeMillis();
                    record(transaction, keys, now);
                    handler.handle(transaction, List.copyOf(fresh.values()));
                    requireRecorded(transaction, keys.get(0), now);
                    return null;
                });
                return;
            } catch (NotRecorded refusal) {
                if (Dialect.isMissingTable(refusal.why)) {
                    throw new SQLException("delayd_inbox is missing; `delayd inbox schema` prints its DDL", refusal.why);
                }
                if (Dialect.isDuplicateKey(refusal.why)) {
                    committedAmong(keys).forEach(fresh::remove);
                } else if (!Dialect.isConflict(refusal.why)) { // when a key's holder rolls back, its waiters deadlock, and the losers line up again
                    throw refusal.why;
                }
                if (fresh.size() == keys.size() && ++setbacks == MAX_SETBACKS) {
                    throw refusal.why;
                }
            }
        }
    }

    /** Waits for any open transaction that has one of the keys. */
    private void record(Connection transaction, List<String> keys, long now) throws NotRecorded {
        try (var insert = transaction.prepareStatement("INSERT INTO delayd_inbox (consumer, idempotency_key, received_at_ms) VALUES "
                + repeat("(?, ?, ?)", keys.size()))) {
            Dialect dialect = Dialect.of(transaction);
            int parameter = 0;
            for (String key : keys) {
                dialect.setName(insert, ++parameter, consumer);
                dialect.setName(insert, ++parameter, key);
                insert.setLong(++parameter, now);
            }
            insert.executeUpdate();
        } catch (SQLException e) {
            throw new NotRecorded(e);
        }
    }

    /**
     * Says which keys made an INSERT fail. The read locks, so that at no isolation level does it count a key that may
     * yet be rolled back. It has a transaction of its own, so that its gap locks are gone before the next INSERT.
     */
    private List<String> committedAmong(List<String> keys) throws Exception {
        return keys.size() == 1 ? keys : transactions.run(isolation, transaction -> select(transaction, keys));
    }

    private List<String> select(Connection transaction, List<String> keys) throws SQLException {
        Dialect dialect = Dialect.of(transaction);
        try (var select = transaction.prepareStatement("SELECT idempotency_key FROM delayd_inbox WHERE consumer = ? AND idempotency_key IN ("
                + repeat("?", keys.size()) + ")" + dialect.onlyCommitted)) {
            dialect.setName(select, 1, consumer);
            for (int i = 0; i < keys.size(); i++) {
                dialect.setName(select, i + 2, keys.get(i));
            }
            var found = new ArrayList<String>();
            try (var rows = select.executeQuery()) {
                while (rows.next()) {
                    found.add(new String(rows.getBytes(1), UTF_8));
                }
            }
            return found;
        } catch (SQLException e) {
            if (Dialect.isConflict(e)) {
                return List.of(); // the caller lines up again
            }
            throw e;
        }
    }

    private static String repeat(String placeholder, int times) {
        return String.join(", ", Collections.nCopies(times, placeholder));
    }

    /**
     * A deadlock rolls back the whole transaction, and JDBC begins another without a word. If the handler
     * caught that and went on, a commit would keep the rest of its writes, with neither the first nor the key.
     * The time tells this row from one that a duplicate has committed since. On PostgreSQL any error aborts
     * the transaction, and a commit would then roll back without a word; this read fails instead.
     */
    private void requireRecorded(Connection transaction, String key, long at) throws SQLException {
        Dialect dialect = Dialect.of(transaction);
        try (var select = transaction.prepareStatement("SELECT 1 FROM delayd_inbox WHERE consumer = ? AND idempotency_key = ? AND received_at_ms = ?")) {
            dialect.setName(select, 1, consumer);
            dialect.setName(select, 2, key);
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
        Dialect dialect = Dialect.of(transaction);
        try (var delete = transaction.prepareStatement(
                dialect.deleteKeys.formatted("consumer = ? AND received_at_ms <= ? ORDER BY received_at_ms LIMIT " + PRUNE_BATCH))) {
            dialect.setName(delete, 1, consumer);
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
