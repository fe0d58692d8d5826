package delayd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import delayd.DelaydException.Reason;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

/** Puts faults between the client and the real nodes. */
class RetryTest extends OnServers {
    private static final ObjectMapper JSON = new ObjectMapper();

    private final List<JsonNode> requests = new CopyOnWriteArrayList<>();
    private final List<String> visited = new CopyOnWriteArrayList<>();

    @Test
    void aChangeWhoseReplyIsLostIsAppliedOnceThroughTheNextNode() throws Exception {
        DelaydClient lossy = losingEveryOtherReply();
        Instant due = delayd.schedule(queue, TaskSpec.of("a", HOUR)).task().dueAt();
        assertEquals(due.plus(HOUR), lossy.postpone(queue, "a", HOUR).dueAt());
        assertEquals(2, visited.stream().distinct().count());

        assertEquals("b", lossy.schedule(queue, TaskSpec.of("b", HOUR), IfExists.FAIL).task().id());
        lossy.schedule(queue, TaskSpec.of("b", HOUR), IfExists.REPLACE);
        assertEquals(1, delayd.get(queue, "b").history().stream().filter(event -> event.type().equals("REPLACE")).count());
        assertEquals(CancelOutcome.PREVENTED, lossy.cancel(queue, "b"));
    }

    @Test
    void aRetrySendsWhatIsLeftOfTheDelay() throws Exception {
        long start = System.nanoTime();
        losingEveryOtherReply().schedule(queue, TaskSpec.of("a", HOUR));
        Duration took = Duration.ofNanos(System.nanoTime() - start);
        var delays = requests.stream().map(request -> Wire.duration(request.at("/tasks/0/delay"))).toList();
        assertEquals(HOUR, delays.get(0));
        assertTrue(delays.get(1).compareTo(HOUR) < 0 && delays.get(1).compareTo(HOUR.minus(took)) >= 0, delays.toString());
    }

    @Test
    void onlyTheItemsThatMetAnOutageAreSentAgain() throws Exception {
        var results = client(failingTheLastItem(null).url()).scheduleAll(queue, List.of(TaskSpec.of("a", HOUR), TaskSpec.of("b", HOUR)), IfExists.KEEP);
        assertEquals(List.of("a", "b"), results.stream().map(Result::orElseThrow).filter(ScheduleResponse::created).map(done -> done.task().id()).toList());
        assertEquals(List.of("b"), requests.get(1).findValuesAsText("id"));
    }

    @Test
    void anItemThatMetAnOutageGoesToTheNextNode() throws Exception {
        Endpoint.Answer failingOnce = (request, body) -> {
            visited.add(request.getLocalAddress().toString());
            return visited.size() > 1 ? Endpoint.forward(nodes[0], request, body)
                    : Endpoint.reply(200, "{\"results\": [{\"error\": {\"code\": 14, \"reason\": \"NEWER\"}}]}");
        };
        DelaydClient client = client(closeLater(new Endpoint(failingOnce)).url(), closeLater(new Endpoint(failingOnce)).url());
        assertEquals("a", client.schedule(queue, TaskSpec.of("a", HOUR)).task().id());
        assertNotEquals(visited.get(0), visited.get(1));
    }

    @Test
    void aBatchThatFailsHalfwayReportsWhatWasApplied() throws Exception {
        var results = client(failingTheLastItem(Endpoint.reply(404, "<html>")).url())
                .scheduleAll(queue, List.of(TaskSpec.of("a", HOUR), TaskSpec.of("b", HOUR)), IfExists.KEEP);
        assertTrue(results.get(0).orElseThrow().created());
        assertFails(Reason.UNKNOWN, results.get(1)::orElseThrow);
    }

    @Test
    void aFrozenNodeIsLeftAndTheCallGivesUpInTheEnd() throws Exception {
        var tries = new AtomicInteger();
        var frozen = closeLater(new Endpoint((request, body) -> {
            tries.incrementAndGet();
            new CountDownLatch(1).await();
            return null;
        }));
        var patient = new Calls(client(frozen.url()).calls.nodes(), PATIENCE, Duration.ofMillis(100));
        var caller = Thread.currentThread();
        new Thread(() -> {
            await("a second try", () -> tries.get() > 1);
            caller.interrupt();
        }).start();
        assertFails(Reason.UNAVAILABLE, () -> patient.single("GET", queue, null));
        assertTrue(Thread.interrupted());

        var hasty = DelaydClient.builder(frozen.url()).timeout(Duration.ofMillis(300)).build();
        assertTrue(assertFails(Reason.UNAVAILABLE, () -> hasty.cancel(queue, "a")).getMessage().startsWith("gave up after 300 ms"));
    }

    @Test
    void aProxysErrorPageIsAnOutage() throws Exception {
        var tries = new AtomicInteger();
        var proxy = closeLater(new Endpoint((request, body) ->
                tries.incrementAndGet() == 1 ? Endpoint.reply(502, "<html>\"") : Endpoint.forward(nodes[0], request, body)));
        assertTrue(client(proxy.url() + "/").schedule(queue, TaskSpec.of("a", HOUR)).created());
    }

    @Test
    void whatANewerNodeAddsIsPassedOver() throws Exception {
        DelaydClient older = client(closeLater(new Endpoint((request, body) -> {
            var reply = Endpoint.forward(nodes[0], request, body);
            return Endpoint.reply(reply.status(), reply.body().replaceAll("SCHEDULED|PREVENTED|TASK_NOT_FOUND", "NEWER").replace("{\"", "{\"newer\":[{}],\""));
        })).url());
        assertEquals(Task.State.UNKNOWN, older.schedule(queue, TaskSpec.of("a", HOUR)).task().state());
        assertEquals(CancelOutcome.UNKNOWN, older.cancel(queue, "a"));
        assertTrue(assertFails(Reason.UNKNOWN, () -> older.get(queue, "absent")).getMessage().startsWith("NEWER: "));
    }

    private DelaydClient losingEveryOtherReply() throws Exception {
        var urls = new String[nodes.length];
        for (int i = 0; i < nodes.length; i++) {
            String node = nodes[i];
            urls[i] = closeLater(new Endpoint((request, body) -> {
                requests.add(JSON.readTree(body));
                visited.add(node);
                var reply = Endpoint.forward(node, request, body);
                return requests.size() % 2 == 1 ? null : reply;
            })).url();
        }
        return client(urls);
    }

    /** Keeps the last item of the first batch from the node. Later requests get the reply, or the node's if that is null. */
    private Endpoint failingTheLastItem(Inbox.Reply later) throws Exception {
        return closeLater(new Endpoint((request, body) -> {
            JsonNode batch = JSON.readTree(body);
            requests.add(batch);
            if (requests.size() > 1) {
                return later != null ? later : Endpoint.forward(nodes[0], request, body);
            }
            ((ArrayNode) batch.get("tasks")).remove(batch.get("tasks").size() - 1);
            JsonNode reply = JSON.readTree(Endpoint.forward(nodes[0], request, JSON.writeValueAsBytes(batch)).body());
            ((ArrayNode) reply.get("results")).addObject().putObject("error").put("reason", "STORE_UNAVAILABLE");
            return Endpoint.reply(200, reply.toString());
        }));
    }
}
