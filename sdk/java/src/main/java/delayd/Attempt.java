package delayd;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;

/** One leased task in a worker's hands: its handler runs on one thread, while another keeps the lease alive and sends the result. */
final class Attempt {
    private static final System.Logger LOG = System.getLogger(Worker.class.getName());
    /** How long past a lease's length a result is still worth sending. */
    private static final Duration LEASE_MARGIN = Duration.ofSeconds(5);

    private final Calls calls;
    private final Message message;
    private final String receipt;
    private final Duration length;

    private final CountDownLatch handled = new CountDownLatch(1);
    private Throwable thrown; // read once handled is open
    private Thread handling; // guarded by this
    private volatile boolean interrupted;

    Attempt(Calls calls, JsonNode lease) {
        this.calls = calls;
        message = Wire.message(lease.path("task"));
        receipt = lease.path("receipt").asText();
        length = Wire.duration(lease.path("timeout"));
    }

    /** Returns when the handler has ended and its result is sent, or cannot be. */
    void run(MessageHandler handler, Executor threads) throws InterruptedException {
        threads.execute(() -> handle(handler));
        boolean leased = true;
        while (leased && !handled.await(length.toNanos() / 3, TimeUnit.NANOSECONDS)) {
            leased = ack(result().put("extend", length.toMillis() + "ms"), length.multipliedBy(2).dividedBy(3), "lost its lease");
        }
        if (!leased) {
            interrupt();
            handled.await(); // the slot is taken for as long as the handler runs
        }
        ack(outcome(), length.plus(LEASE_MARGIN), "has a result that was not recorded");
    }

    /** Asks the handler to stop. If it then fails, that is no fault of the task's, which is handed back. */
    synchronized void interrupt() {
        interrupted = true;
        if (handling != null) {
            handling.interrupt();
        }
    }

    private void handle(MessageHandler handler) {
        try {
            begin();
            handler.handle(message);
        } catch (Throwable e) { // an Error too: the task must fail now, not when its lease runs out
            thrown = e;
        } finally {
            synchronized (this) {
                handling = null; // the thread's next task must not get this one's interrupt
            }
            handled.countDown();
        }
    }

    private synchronized void begin() throws InterruptedException {
        if (interrupted) {
            throw new InterruptedException();
        }
        handling = Thread.currentThread();
    }

    private ObjectNode outcome() {
        if (thrown == null) {
            return result();
        }
        Verdict verdict = Verdict.of(thrown);
        if (verdict.snooze() != null) {
            return result().put(verdict.snooze().isDelay ? "snooze_for" : "snooze_until", verdict.snooze().when);
        }
        if (interrupted) {
            return result().put("snooze_for", "0s");
        }
        LOG.log(Level.WARNING, name() + " failed", thrown);
        return result().put("error", verdict.text()).put("never", verdict.never());
    }

    private ObjectNode result() {
        return Wire.object().put("id", message.taskId()).put("receipt", receipt);
    }

    private boolean ack(ObjectNode result, Duration within, String otherwise) {
        try {
            calls.within(within).batch(message.queue() + "/tasks:ack", Wire.object(), "results", List.of(elapsed -> result)).get(0).orElseThrow();
            return true;
        } catch (DelaydException e) {
            LOG.log(Level.WARNING, name() + " " + otherwise + ": " + e.getMessage());
            return false;
        }
    }

    private String name() {
        return "task " + message.taskId() + " of queue " + message.queue();
    }
}
