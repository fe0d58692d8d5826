package delayd;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import delayd.DelaydException.Reason;
import java.sql.Connection;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import org.junit.jupiter.api.Test;

class OutboxTest extends OnServers {
    @Test
    void eachCommittedCallReachesItsTask() throws Exception {
        Instant at = Instant.now().plus(HOUR).truncatedTo(ChronoUnit.SECONDS);
        byte[] payload = {-1, 0, '\'', '\\'};
        Connection transaction = begin();
        Outbox.schedule(transaction, queue, TaskSpec.of("rolled-back", HOUR));
        transaction.rollback();
        Outbox.schedule(transaction, queue, TaskSpec.of("007", at).withPayload(payload).withContentType("image/png"));
        for (String id : new String[] {"by-delay", "to-time", "paid"}) {
            Outbox.schedule(transaction, queue, TaskSpec.of(id, HOUR));
        }
        Outbox.reschedule(transaction, queue, "by-delay", Duration.ofDays(1));
        Outbox.reschedule(transaction, queue, "to-time", at.plusNanos(1));
        Outbox.cancel(transaction, queue, "paid");
        transaction.commit();
        awaitRelay();

        assertFails(Reason.TASK_NOT_FOUND, () -> delayd.get(queue, "rolled-back"));
        Task stored = delayd.get(queue, "007");
        assertEquals(at, stored.dueAt());
        assertArrayEquals(payload, stored.payload());
        assertEquals("image/png", stored.contentType());
        assertFalse(delayd.get(queue, "by-delay").dueAt().isBefore(at.plus(Duration.ofHours(22))));
        assertEquals(at.plusMillis(1), delayd.get(queue, "to-time").dueAt());
        Task paid = delayd.get(queue, "paid");
        assertEquals(Task.State.CANCELLED, paid.state());

        Outbox.replace(transaction, queue, TaskSpec.of("paid", at));
        transaction.commit();
        awaitRelay();
        Task reopened = delayd.get(queue, "paid");
        assertEquals(Task.State.SCHEDULED, reopened.state());
        assertNotEquals(paid.key(), reopened.key());
    }

    @Test
    void aConnectionInAutoCommitModeIsRefused() throws Exception {
        try (Connection connection = database.getConnection()) {
            assertThrows(IllegalStateException.class, () -> Outbox.schedule(connection, queue, TaskSpec.of("a", HOUR)));
        }
        awaitRelay();
        assertFails(Reason.TASK_NOT_FOUND, () -> delayd.get(queue, "a"));
    }

    /** A Message with no trace has an empty one, and a request's header may hold anything. */
    @Test
    void aBadTraceIsLeftOutAndFailsNothing() {
        for (String trace : new String[] {null, "", "abc"}) {
            assertNull(TaskSpec.of("a", HOUR).withTraceparent(trace).traceparent);
        }
    }

    @Test
    void javasOwnBadValuesNameTheirField() throws Exception {
        Connection transaction = begin();
        assertInvalid("id", () -> Outbox.cancel(transaction, queue, null));
        assertInvalid("task", () -> Outbox.replace(transaction, queue, null));
        assertInvalid("delay", () -> Outbox.reschedule(transaction, queue, "a", ChronoUnit.FOREVER.getDuration()));
        assertInvalid("due_at", () -> Outbox.reschedule(transaction, queue, "a", Instant.MAX));
        assertInvalid("due_at", () -> TaskSpec.of("a", Instant.MIN));
        assertInvalid("payload", () -> TaskSpec.of("a", HOUR).withPayload("\ud83d"));
        assertFalse(assertInvalid("id", () -> TaskSpec.of("a\nb", HOUR)).contains("\n"));
    }
}
