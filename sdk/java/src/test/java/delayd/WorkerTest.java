package delayd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.node.TextNode;
import delayd.DelaydException.Reason;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class WorkerTest extends OnWorkers {
    @Test
    void eachVerdictReachesItsTask() {
        Instant later = Instant.now().plus(HOUR).truncatedTo(ChronoUnit.SECONDS);
        Inbox inbox = Inbox.builder(database).unsigned().build();
        var deliveries = new AtomicInteger();
        closeLater(Worker.builder(delayd, queue).start(inbox.once((transaction, message) -> {
            effect(transaction, deliveries.incrementAndGet() + new String(message.payload(), UTF_8));
            switch (deliveries.get()) {
                case 1 -> throw new AssertionError("an Error");
                case 2 -> throw new SnoozeException(Duration.ofMillis(1));
                case 3 -> throw new NeverException("no such order");
                case 4 -> throw new SnoozeException(later);
                default -> { }
            }
        })));
        delayd.schedule(queue, TaskSpec.of("a", Duration.ZERO).withPayload(" {\"n\": 1.10}"));
        Task dead = awaitState("a", Task.State.DEAD);
        assertEquals(List.of("FAILED", "SNOOZED", "REFUSED"), results(dead));
        assertEquals("no such order", dead.lastError());
        delayd.replay(queue, "a");
        await("the snooze", () -> later.equals(delayd.get(queue, "a").nextAttemptAt()));
        delayd.reschedule(queue, "a", Duration.ZERO);
        awaitState("a", Task.State.SUCCEEDED);
        assertEquals(List.of("5 {\"n\": 1.10}"), effects());
    }

    @Test
    void noMoreTasksAreLeasedThanThereAreSlots() throws Exception {
        List<String> ids = scheduleDue(10);
        closeLater(Worker.builder(delayd, queue).concurrency(3).start(this::holdUntilReleased));
        for (int i = 0; i < 3; i++) {
            assertEquals("started", next(events));
        }
        assertEquals(3, ids.stream().filter(id -> delayd.get(queue, id).state() == Task.State.RUNNING).count());
        release.countDown();
        ids.forEach(id -> assertEquals(List.of("SUCCEEDED"), results(awaitState(id, Task.State.SUCCEEDED))));
    }

    @Test
    void aLeaseIsExtendedUntilItsTaskIsCancelled() throws Exception {
        String shortLeases = queue + "-short";
        delayd.putQueue(shortLeases, "{\"pull\": {}, \"timeout\": \"9s\"}");
        var extensions = new AtomicInteger();
        var counting = closeLater(new Endpoint((request, body) -> {
            var reply = Endpoint.forward(nodes[0], request, body);
            if (new String(body, UTF_8).contains("\"extend\":\"30000ms\"") && reply.body().contains("RUNNING")) {
                extensions.incrementAndGet();
            }
            return reply;
        }));
        delayd.schedule(shortLeases, TaskSpec.of("a", Duration.ZERO));
        closeLater(Worker.builder(client(counting.url()), shortLeases).concurrency(1).start(this::holdUntilReleased));
        assertEquals("started", next(events));
        await("two extensions", () -> extensions.get() >= 2);
        assertEquals(CancelOutcome.MAYBE_DELIVERED, delayd.cancel(shortLeases, "a"));
        assertEquals("interrupted", next(events));
    }

    @Test
    void closeWaitsForAHandlerAndSendsItsResult() throws Exception {
        delayd.schedule(queue, TaskSpec.of("a", Duration.ZERO));
        Worker worker = Worker.builder(delayd, queue).stopTimeout(PATIENCE).start(this::holdUntilReleased);
        assertEquals("started", next(events));
        var closed = CompletableFuture.runAsync(worker::close);
        await("the leasing to end", () -> Thread.getAllStackTraces().keySet().stream().noneMatch(thread -> thread.getName().equals("delayd-lease-" + queue)));
        assertFalse(closed.isDone());
        release.countDown();
        closed.get();
        assertEquals(Task.State.SUCCEEDED, delayd.get(queue, "a").state());
    }

    @Test
    void afterTheStopTimeoutATaskIsHandedBackAtNoCost() throws Exception {
        delayd.schedule(queue, TaskSpec.of("a", Duration.ZERO));
        Worker worker = Worker.builder(delayd, queue).concurrency(1).stopTimeout(Duration.ZERO).start(this::holdUntilReleased);
        assertEquals("started", next(events));
        worker.close();
        assertEquals("interrupted", next(events));
        assertEquals(List.of("SNOOZED"), results(delayd.get(queue, "a")));
    }

    /** A call that was left waiting would be leased a task that nobody runs. */
    @Test
    void closeHangsUpOnTheWaitingLease() throws Exception {
        try (var node = new ServerSocket(0, 2, InetAddress.getByName("127.0.0.1"))) {
            node.setSoTimeout((int) PATIENCE.toMillis());
            var starting = CompletableFuture.supplyAsync(() -> Worker.builder(client("http://127.0.0.1:" + node.getLocalPort()), queue).start(message -> { }));
            try (var first = node.accept()) { // the start's own lease
                assertEquals('P', first.getInputStream().read());
            }
            try (var waiting = node.accept()) {
                waiting.setSoTimeout((int) PATIENCE.toMillis());
                assertEquals('P', waiting.getInputStream().read());
                starting.get().close();
                waiting.getInputStream().readAllBytes(); // times out unless the worker has hung up
            }
        }
    }

    @Test
    void aWorkerOutlivesAnOutageOfLeasesAndAcks() throws Exception {
        var leases = new AtomicInteger();
        var acks = new AtomicInteger();
        var flaky = closeLater(new Endpoint((request, body) -> {
            var tries = request.getRequestURI().getPath().endsWith(":ack") ? acks : leases;
            return tries.incrementAndGet() < 3 ? null : Endpoint.forward(nodes[0], request, body);
        }));
        closeLater(Worker.builder(client(flaky.url()), queue).start(message -> events.add(message.taskId())));
        delayd.schedule(queue, TaskSpec.of("a", Duration.ZERO));
        assertEquals(List.of("SUCCEEDED"), results(awaitState("a", Task.State.SUCCEEDED)));
        assertEquals(List.of("a"), List.copyOf(events));
    }

    @Test
    void aWorkerLeavesANodeThatHasNothingOrRefusesAndItsClientStays() throws Exception {
        var leasedFrom = new CopyOnWriteArrayList<Integer>();
        var calledAt = new CopyOnWriteArrayList<Integer>();
        Endpoint.Answer node = (request, body) -> {
            if (!request.getRequestURI().getPath().endsWith(":lease")) {
                calledAt.add(request.getLocalAddress().getPort());
                return Endpoint.reply(200, "{}");
            }
            leasedFrom.add(request.getLocalAddress().getPort());
            int lease = leasedFrom.size();
            events.add(Wire.parse(body).path("wait").asText());
            if (lease > 3) {
                release.await();
            }
            return lease == 3 ? Endpoint.reply(404, "no such route") : Endpoint.reply(200, "{\"leases\": []}");
        };
        DelaydClient client = client(closeLater(new Endpoint(node)).url(), closeLater(new Endpoint(node)).url());
        client.get(queue, "a");
        closeLater(Worker.builder(client, queue).start(message -> { }));
        assertEquals(List.of("0s", "1s"), List.of(next(events), next(events)));
        await("four leases", () -> leasedFrom.size() >= 4);
        for (int i = 1; i < 4; i++) {
            assertNotEquals(leasedFrom.get(i - 1), leasedFrom.get(i), "lease " + i);
        }
        client.get(queue, "a");
        assertEquals(calledAt.get(0), calledAt.get(1));
    }

    @Test
    void aRecurringScheduleFeedsAWorker() throws Exception {
        closeLater(Worker.builder(delayd, queue).start(message -> events.add(message.taskId())));
        delayd.putSchedule(queue, "tick", "{\"every\": \"1s\"}");
        assertTrue(next(events).startsWith("tick:"));
        delayd.putSchedule(queue, "tick", "{\"every\": \"7d\"}");
    }

    @Test
    void aWrongQueueFailsTheStart() {
        assertFails(Reason.QUEUE_NOT_FOUND, () -> Worker.builder(delayd, "absent").start(this::holdUntilReleased));
        assertInvalid("concurrency", () -> Worker.builder(delayd, queue).concurrency(0));
    }

    @Test
    void aLeasesLengthIsReadAsTheServerWritesIt() {
        assertEquals(List.of(1L, 1500L, 90_000L, 60_500L, 1_800_000L),
                List.of("1ms", "1.5s", "1m30s", "1m500ms", "30m").stream().map(text -> Wire.duration(TextNode.valueOf(text)).toMillis()).toList());
    }
}
