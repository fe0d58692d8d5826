package delayd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.logging.Logger;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What becomes of the tasks in a worker's hands: in batches, through an outage, and past their time limit. */
class JobTest extends OnWorkers {
    private static final Logger WORKER_LOG = Logger.getLogger(Worker.class.getName());

    private final List<String> log = new CopyOnWriteArrayList<>();
    private volatile boolean away;

    @BeforeEach
    void readTheLog() {
        WORKER_LOG.setFilter(line -> log.add(line.getMessage()));
        closeLater(() -> WORKER_LOG.setFilter(null));
    }

    @Test
    void aJobOutlivesAnOutageThatIsLongerThanTheQueuesTimeout() throws Exception {
        String leases = queueWithTimeout("6s");
        var extensions = new Semaphore(0);
        var node = closeLater(new Endpoint((request, body) -> {
            var reply = away ? null : Endpoint.forward(nodes[0], request, body);
            if (reply != null && new String(body, UTF_8).contains("extend")) {
                away = log.isEmpty(); // from the first extension on
                extensions.release();
            }
            return reply;
        }));
        closeLater(Worker.builder(client(node.url()), leases).concurrency(1).start(this::holdUntilReleased));
        assertEquals("started", next(events));
        extensions.acquire();
        Thread.sleep(7000); // the outage
        awaitLog("extending the lease failed");
        away = false;
        awaitLog("the lease is extended again");
        release.countDown();
        await("the result", () -> delayd.get(leases, "a").state() == Task.State.SUCCEEDED);
        assertEquals(List.of("SUCCEEDED"), results(delayd.get(leases, "a")));
    }

    @Test
    void aJobWhoseLeaseRunsOutInAnOutageIsStoppedAndLogged() throws Exception {
        String leases = queueWithTimeout("3s");
        var node = closeLater(new Endpoint((request, body) ->
                new String(body, UTF_8).contains("extend") ? null : Endpoint.forward(nodes[0], request, body)));
        closeLater(Worker.builder(client(node.url()), leases).concurrency(1).stopTimeout(Duration.ZERO).start(this::holdUntilReleased));
        assertEquals(List.of("started", "interrupted"), List.of(next(events), next(events)));
        awaitLog("task a of queue " + leases + " lost the lease, which no node extended in time");
        awaitLog("cut short by the loss of its lease");
    }

    @Test
    void aHandlerThatHangsIsInterruptedAndItsAttemptFails() throws Exception {
        delayd.schedule(queue, TaskSpec.of("a", Duration.ZERO));
        closeLater(Worker.builder(delayd, queue).taskTimeout(Duration.ofMillis(200)).start(this::holdUntilReleased));
        assertEquals(List.of("started", "interrupted"), List.of(next(events), next(events)));
        release.countDown();
        Task.Event first = awaitState("a", Task.State.SUCCEEDED).history().stream().filter(event -> event.result().equals("FAILED")).findFirst().orElseThrow();
        assertEquals("the worker's task timeout of 200 ms passed", first.error());
        assertInvalid("taskTimeout", () -> Worker.builder(delayd, queue).taskTimeout(Duration.ZERO));
    }

    @Test
    void aHandlerThatIgnoresItsInterruptFailsAllTheSame() {
        var stuck = new Semaphore(0);
        delayd.schedule(queue, TaskSpec.of("a", Duration.ZERO));
        closeLater(Worker.builder(delayd, queue).concurrency(1).taskTimeout(Duration.ofMillis(500)).start(message -> stuck.acquireUninterruptibly()));
        closeLater(() -> stuck.release(100));
        assertEquals(List.of("FAILED"), results(awaitState("a", Task.State.RETRYING)));
        awaitLog("keeps its slot");
    }

    @Test
    void aBatchIsAppliedTogetherButForTheTaskThatFailsIt() {
        List<String> ids = scheduleDue(25);
        var sizes = new CopyOnWriteArrayList<Integer>();
        Inbox inbox = Inbox.builder(database).unsigned().build();
        closeLater(Worker.builder(delayd, queue).concurrency(2).maxBatch(10).startBatch(inbox.onceBatch((transaction, messages) -> {
            sizes.add(messages.size());
            for (Message message : messages) {
                applyAllButTheFirst(transaction, message);
            }
        })));
        assertAllButTheFirstApplied(ids);
        int largest = sizes.stream().max(Integer::compare).orElseThrow();
        assertTrue(largest > 1 && largest <= 10, sizes.toString());
        assertInvalid("maxBatch", () -> Worker.builder(delayd, queue).maxBatch(1001));
    }

    @Test
    void aBatchGoesOnWhenOneOfItsTasksIsCancelled() throws Exception {
        scheduleDue(2);
        closeLater(Worker.builder(delayd, queue).concurrency(1).startBatch(messages -> {
            events.add(messages.size() + " tasks");
            delayd.cancel(queue, "t0"); // before the first extension
            release.await();
            return Map.of();
        }));
        assertEquals("2 tasks", next(events));
        awaitLog("task t0 of queue " + queue + " lost the lease");
        release.countDown();
        assertEquals(List.of("SUCCEEDED"), results(awaitState("t1", Task.State.SUCCEEDED)));
    }

    @Test
    void acksThatWaitShareARequest() throws Exception {
        List<String> ids = scheduleDue(50);
        var handled = new CountDownLatch(ids.size());
        var largest = new AtomicInteger();
        var slow = closeLater(new Endpoint((request, body) -> {
            if (request.getRequestURI().getPath().endsWith(":ack")) {
                handled.await();
                largest.accumulateAndGet(Wire.parse(body).path("results").size(), Math::max);
            }
            return Endpoint.forward(nodes[0], request, body);
        }));
        closeLater(Worker.builder(client(slow.url()), queue).concurrency(ids.size()).start(message -> handled.countDown()));
        ids.forEach(id -> assertEquals(List.of("SUCCEEDED"), results(awaitState(id, Task.State.SUCCEEDED))));
        assertTrue(largest.get() > 1);
    }

    /** Returns a second queue, in which the task "a" is due. */
    private String queueWithTimeout(String timeout) {
        String name = queue + "-short";
        delayd.putQueue(name, "{\"pull\": {}, \"timeout\": \"" + timeout + "\"}");
        delayd.schedule(name, TaskSpec.of("a", Duration.ZERO));
        return name;
    }

    private void awaitLog(String text) {
        await("the log to say: " + text, () -> log.stream().anyMatch(line -> line.contains(text)));
    }
}
