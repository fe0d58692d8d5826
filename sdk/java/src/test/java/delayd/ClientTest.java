package delayd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import delayd.DelaydException.Reason;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.Test;

class ClientTest extends OnServers {
    private final Instant at = Instant.now().plus(HOUR).truncatedTo(ChronoUnit.SECONDS);

    @Test
    void aTasksLife() {
        String id = "a:cancel"; // in a URL, it must stay an id
        ScheduleResponse first = delayd.schedule(queue, TaskSpec.of(id, at));
        assertEquals(List.of(true, Optional.empty(), at), List.of(first.created(), first.replaced(), first.task().dueAt()));
        assertFalse(delayd.schedule(queue, TaskSpec.of(id, Duration.ZERO)).created());
        assertEquals(at.plusMillis(1), delayd.reschedule(queue, id, at.plusNanos(1)).dueAt());
        assertEquals(at.plusMillis(1).plus(HOUR), delayd.postpone(queue, id, HOUR).dueAt());
        assertTrue(delayd.reschedule(queue, id, Duration.ofDays(1)).dueAt().isAfter(at.plus(Duration.ofHours(22))));
        assertEquals(Task.State.SCHEDULED, delayd.get(queue, id).state());
        assertEquals(CancelOutcome.PREVENTED, delayd.cancel(queue, id));

        ScheduleResponse again = delayd.schedule(queue, TaskSpec.of(id, HOUR), IfExists.REPLACE);
        assertEquals(Optional.of(CancelOutcome.PREVENTED), again.replaced());
        assertNotEquals(first.task().key(), again.task().key());
        assertEquals(CancelOutcome.NOT_SCHEDULED, delayd.cancel(queue, "late", true));
        assertEquals(Task.State.CANCELLED, delayd.schedule(queue, TaskSpec.of("late", HOUR)).task().state());
    }

    @Test
    void anErasedTaskHasNoPayload() {
        delayd.schedule(queue, TaskSpec.of("a:1", HOUR).withPayload("{\"phone\": \"555-0100\"}"));
        assertEquals(CancelOutcome.PREVENTED, delayd.erase(queue, "a:1"));
        assertEquals(0, delayd.get(queue, "a:1").payload().length);
        assertFails(Reason.TASK_NOT_FOUND, () -> delayd.erase(queue, "absent"));
        assertEquals(CancelOutcome.NOT_SCHEDULED, delayd.erase(queue, "absent", true));
    }

    @Test
    void payloadsComeBackByteForByte() {
        var payloads = List.of("", "null", "1.10", " {\"a\" : 1e400, \"a\": \"\\u00e9é😀\"}\n", "\"}],\\\"\\\\\"", "{\"payload\":[1,{}]}",
                "[".repeat(5000) + "]".repeat(5000), "{not json", "x".repeat(Limits.MAX_PAYLOAD));
        for (int i = 0; i < payloads.size(); i++) {
            delayd.schedule(queue, TaskSpec.of("t" + i, HOUR).withPayload(payloads.get(i)));
            Task task = delayd.get(queue, "t" + i);
            assertArrayEquals(payloads.get(i).getBytes(UTF_8), task.payload(), "payload " + i);
            assertEquals("application/json", task.contentType());
        }
    }

    @Test
    void refusalsHaveTheirReasons() {
        TaskSpec task = TaskSpec.of("a", HOUR);
        delayd.schedule(queue, task);
        assertFails(Reason.QUEUE_NOT_FOUND, () -> delayd.schedule("absent", task));
        assertFails(Reason.TASK_NOT_FOUND, () -> delayd.cancel(queue, "absent"));
        assertFails(Reason.TASK_EXISTS, () -> delayd.schedule(queue, task, IfExists.FAIL));
        assertFails(Reason.PAYLOAD_CONFLICT, () -> delayd.schedule(queue, task.withPayload("1")));
        assertFails(Reason.WRONG_STATE, () -> delayd.replay(queue, "a"));
        assertFails(Reason.QUEUE_CHANGED, () -> delayd.putQueue(queue, "{\"pull\": {}, \"if_etag\": \"\"}"));
        assertTrue(assertFails(Reason.INVALID_ARGUMENT, () -> delayd.putQueue(queue, "{\"pul\": {}}")).getMessage().contains("pul"));
        assertFails(Reason.UNAUTHENTICATED, () -> DelaydClient.builder(nodes).token("wrong").timeout(PATIENCE).build().get(queue, "a"));
    }

    @Test
    void aRefusedItemFailsAlone() {
        TaskSpec a = TaskSpec.of("a", at);
        var scheduled = delayd.scheduleAll(queue, List.of(a, a.withPayload("1"), TaskSpec.of("b", at)), IfExists.KEEP);
        assertFails(Reason.PAYLOAD_CONFLICT, scheduled.get(1)::orElseThrow);
        assertEquals("b", scheduled.get(2).orElseThrow().task().id());

        var moved = delayd.rescheduleAll(queue, List.of(Move.to("absent", HOUR), Move.by("a", HOUR), Move.to("b", at.plusSeconds(1))));
        assertEquals(Optional.of(Reason.TASK_NOT_FOUND), moved.get(0).error().map(DelaydException::reason));
        assertEquals(List.of(at.plus(HOUR), at.plusSeconds(1)), List.of(moved.get(1).orElseThrow().dueAt(), moved.get(2).orElseThrow().dueAt()));

        var cancelled = delayd.cancelAll(queue, List.of("absent", "b"), false);
        assertFails(Reason.TASK_NOT_FOUND, cancelled.get(0)::orElseThrow);
        assertEquals(CancelOutcome.PREVENTED, cancelled.get(1).orElseThrow());
        assertEquals(List.of(), delayd.cancelAll(queue, List.of(), false));
    }

    @Test
    void aBatchOverTheLimitsIsNotSent() {
        TaskSpec task = TaskSpec.of("a", HOUR);
        assertInvalid("tasks", () -> delayd.scheduleAll(queue, Collections.nCopies(1001, task), IfExists.KEEP));
        assertInvalid("request", () -> delayd.scheduleAll(queue, Collections.nCopies(12, task.withPayload(new byte[Limits.MAX_PAYLOAD])), IfExists.KEEP));
        assertFails(Reason.TASK_NOT_FOUND, () -> delayd.get(queue, "a"));
        assertEquals(1000, delayd.scheduleAll(queue, Collections.nCopies(1000, task), IfExists.KEEP).size());
    }

    @Test
    void aCallNeedsNoThreadOfTheCommonPool() {
        int threads = ForkJoinPool.getCommonPoolParallelism();
        var gate = new Semaphore(0);
        try {
            for (int i = 0; i < threads; i++) {
                ForkJoinPool.commonPool().execute(gate::acquireUninterruptibly);
                int blocked = i + 1;
                await("the pool to fill", () -> gate.getQueueLength() == blocked);
            }
            assertTrue(delayd.schedule(queue, TaskSpec.of("a", HOUR)).created());
        } finally {
            gate.release(threads);
        }
    }

    @Test
    void badSettingsNameTheirFieldAndShowNoSecret() {
        assertInvalid("urls", DelaydClient::builder);
        assertInvalid("urls[1]", () -> DelaydClient.builder(nodes[0], "127.0.0.1:7080"));
        assertFalse(assertInvalid("urls[0]", () -> DelaydClient.builder("http://user:hunter2@127.0.0.1")).contains("hunter2"));
        assertFalse(assertInvalid("token", () -> DelaydClient.builder(nodes).token("hunter2\nX: y")).contains("hunter2"));
        assertInvalid("timeout", () -> DelaydClient.builder(nodes).timeout(Duration.ZERO));
        assertInvalid("queue", () -> delayd.get("../audit", "a"));
        assertInvalid("name", () -> delayd.putSchedule(queue, "a/b", "{}"));
    }
}
