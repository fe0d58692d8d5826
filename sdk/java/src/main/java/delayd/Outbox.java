package delayd;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Types;
import java.time.Duration;
import java.time.Instant;

/**
 * Schedules and cancels tasks inside an application's own transaction, so that an order and its
 * timeout commit together or not at all. With Spring, use {@link SpringOutbox}.
 *
 * <p>Each call inserts one row into {@code delayd_outbox}, on MySQL, MariaDB or PostgreSQL, and {@code delayd serve
 * --outbox URL} applies it once it is committed. A connection in auto-commit mode is refused with
 * {@link IllegalStateException}.
 */
public final class Outbox {
    private static final When NO_TIME = new When(null, null);

    private Outbox() {}

    /** Asks for a callback. An id that exists is left as it is. */
    public static void schedule(Connection transaction, String queue, TaskSpec task) throws SQLException {
        arm(transaction, "schedule", queue, task);
    }

    /**
     * Schedules an id that may exist, in any state, as when an order reopens. The task is armed
     * again with a new key, and the old key gets no further attempt.
     */
    public static void replace(Connection transaction, String queue, TaskSpec task) throws SQLException {
        arm(transaction, "replace", queue, task);
    }

    /** Moves a waiting task to the delay after this call. */
    public static void reschedule(Connection transaction, String queue, String id, Duration delay) throws SQLException {
        insert(transaction, "reschedule", queue, id, When.after("delay", delay), null, null, null);
    }

    /** Moves a waiting task to a time. */
    public static void reschedule(Connection transaction, String queue, String id, Instant dueAt) throws SQLException {
        insert(transaction, "reschedule", queue, id, When.at("due_at", dueAt), null, null, null);
    }

    /**
     * Cancels a task, even one whose schedule has yet to reach delayd. It is applied after the
     * commit and can lose to the timer, so the receiver must still check the order's state.
     */
    public static void cancel(Connection transaction, String queue, String id) throws SQLException {
        insert(transaction, "cancel", queue, id, NO_TIME, null, null, null);
    }

    private static void arm(Connection transaction, String op, String queue, TaskSpec task) throws SQLException {
        Limits.required("task", task);
        insert(transaction, op, queue, task.id, task.when, task.payload, task.contentType, task.traceparent);
    }

    private static void insert(Connection transaction, String op, String queue, String id, When when,
            byte[] payload, String contentType, String traceparent) throws SQLException {
        Limits.queue(queue);
        Limits.id(id);
        if (Limits.required("transaction", transaction).getAutoCommit()) {
            throw new IllegalStateException("the connection is in auto-commit mode, so the " + op + " of " + id
                    + " would not commit with your other writes; begin a transaction first, or use DelaydClient");
        }
        try (var insert = transaction.prepareStatement("""
                INSERT INTO delayd_outbox (op, queue, task_id, delay_ms, due_at_ms, payload, content_type, traceparent)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?)""")) {
            insert.setString(1, op);
            insert.setString(2, queue);
            insert.setString(3, id);
            insert.setObject(4, when.delayMillis(), Types.BIGINT);
            insert.setObject(5, when.dueAtMillis(), Types.BIGINT);
            Dialect.of(transaction).setPayload(insert, 6, payload);
            insert.setString(7, contentType);
            insert.setString(8, traceparent);
            insert.executeUpdate();
        }
    }
}
