package delayd;

import com.fasterxml.jackson.databind.JsonNode;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;

/** One call of a worker's handler, for a task or a batch. It runs on one thread, while another keeps the leases and sends the results. */
final class Job {
    private static final System.Logger LOG = System.getLogger(Worker.class.getName());
    /** How long a handler that has timed out may take to return, before its attempt fails without it. */
    private static final Duration TIMEOUT_GRACE = Duration.ofSeconds(5);

    /** Why the worker cut a handler short. */
    private enum Cut { STOP, LEASE_LOST, TIMEOUT }

    private final List<Lease> leases;
    private final LeaseKeeper keeper;
    private final Duration timeout;

    private final CountDownLatch handled = new CountDownLatch(1);
    private volatile Map<String, Throwable> failures; // null until the handler has ended
    private volatile Cut cut;
    private Thread handling; // guarded by this

    Job(Acks acks, List<Lease> leases, Duration timeout) {
        this.leases = leases;
        this.timeout = timeout;
        keeper = new LeaseKeeper(acks, leases);
    }

    /** Returns when the handler has ended and its results are sent, or cannot be. */
    void run(MessageBatchHandler handler, Executor threads) throws InterruptedException {
        threads.execute(() -> handle(handler));
        long timeoutAt = System.nanoTime() + timeout.toNanos();
        if (!endsBefore(timeoutAt) && cut != Cut.LEASE_LOST) {
            LOG.log(Level.WARNING, Lease.names(leases) + " ran for the whole taskTimeout, so the handler is interrupted");
            interrupt(Cut.TIMEOUT);
            endsBefore(System.nanoTime() + TIMEOUT_GRACE.toNanos());
        }
        Map<String, Throwable> ended = failures;
        if (ended == null) {
            LOG.log(Level.ERROR, Lease.names(leases) + ": the handler ignores its interrupt, and keeps its slot until it returns");
        }
        var results = new HashMap<Lease, JsonNode>();
        leases.forEach(lease -> results.put(lease, resultOf(lease, ended == null ? new InterruptedException() : ended.get(lease.message().key()))));
        keeper.report(results::get);
        handled.await();
    }

    /** Asks the handler to stop. If it then fails, that is no fault of the tasks', which are handed back. */
    void stop() {
        interrupt(Cut.STOP);
    }

    /** Keeps the leases until the handler ends or the deadline passes, and reports whether it has ended. */
    private boolean endsBefore(long deadline) throws InterruptedException {
        while (!handled.await(Math.min(keeper.nanosUntilExtension(), deadline - System.nanoTime()), TimeUnit.NANOSECONDS)) {
            if (deadline - System.nanoTime() <= 0) {
                return false;
            }
            if (!keeper.extend()) {
                interrupt(Cut.LEASE_LOST);
                return handled.await(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
            }
        }
        return true;
    }

    private synchronized void interrupt(Cut why) {
        if (cut == null) {
            cut = why;
        }
        if (handling != null) {
            handling.interrupt();
        }
    }

    private void handle(MessageBatchHandler handler) {
        List<Message> messages = leases.stream().map(Lease::message).toList();
        try {
            begin();
            failures = Map.copyOf(handler.handle(messages));
        } catch (Throwable e) { // an Error too: the tasks must fail now, not when their leases run out
            failures = Batches.allFail(messages, e);
        } finally {
            synchronized (this) {
                handling = null; // the thread's next job must not get this one's interrupt
            }
            handled.countDown();
        }
    }

    private synchronized void begin() throws InterruptedException {
        if (cut != null) {
            throw new InterruptedException();
        }
        handling = Thread.currentThread();
    }

    private JsonNode resultOf(Lease lease, Throwable thrown) {
        if (thrown == null) {
            return lease.ack();
        }
        Verdict verdict = Verdict.of(thrown);
        if (verdict.snooze() != null) {
            return verdict.addTo(lease.ack());
        }
        String name = Lease.names(List.of(lease));
        if (cut == null) {
            LOG.log(Level.WARNING, name + " failed", thrown);
            return verdict.addTo(lease.ack());
        }
        if (cut == Cut.TIMEOUT) {
            return lease.ack().put("error", "the worker's task timeout of " + timeout.toMillis() + " ms passed");
        }
        LOG.log(Level.WARNING, name + " was cut short by " + (cut == Cut.STOP ? "the stop" : "the loss of its lease") + ", and is handed back");
        return lease.ack().put("snooze_for", "0s");
    }
}
