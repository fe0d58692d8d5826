package delayd;

import com.fasterxml.jackson.databind.JsonNode;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/**
 * Runs a handler for each task of a pull queue, on threads of its own, until it is closed. It outlives
 * any outage, and keeps the JVM alive.
 *
 * <p>A task's lease is extended for as long as its handler runs. If the lease is lost, as when the task
 * is cancelled, the handler's thread is interrupted. A task can come twice, with the same key:
 * {@link Inbox#once} gives it one effect.
 */
public final class Worker implements AutoCloseable {
    private static final System.Logger LOG = System.getLogger(Worker.class.getName());
    private static final Duration IDLE_WAIT = Duration.ofSeconds(20);
    /** The wait for a while after the start, a task or a failure, so that a node that is frozen or cut off is soon left. */
    private static final Duration BUSY_WAIT = Duration.ofSeconds(1);
    private static final long BUSY_FOR_NANOS = Duration.ofSeconds(10).toNanos();
    /** How long a stopping worker listens for tasks that may be on their way to it. */
    private static final long LAST_REPLY_MILLIS = 500;
    private static final long AFTER_OUTAGE_MILLIS = 250;
    private static final long AFTER_REFUSAL_MILLIS = 5000;

    private final Calls calls;
    /** Leases go round the nodes by themselves, so that they do not lead the client's other calls to one that is down. */
    private final Nodes lessors;
    private final String queue;
    private final MessageHandler handler;
    private final int concurrency;
    private final Duration stopTimeout;

    private final Semaphore slots;
    private final Set<Attempt> inHand = ConcurrentHashMap.newKeySet();
    private final ExecutorService threads; // the slots bound it, to two for each
    private final Thread leasing;
    private final CountDownLatch stopping = new CountDownLatch(1);

    private Worker(Builder builder, MessageHandler handler) {
        calls = builder.calls;
        lessors = calls.nodes().copy();
        queue = builder.queue;
        concurrency = builder.concurrency;
        stopTimeout = builder.stopTimeout;
        this.handler = handler;
        slots = new Semaphore(concurrency);
        threads = Executors.newCachedThreadPool(work -> {
            var thread = new Thread(work, "delayd-work-" + queue);
            thread.setDaemon(true); // a handler that ignores the stop must not hold up the exit
            return thread;
        });
        leasing = new Thread(this::leaseUntilStopped, "delayd-lease-" + queue);
        leasing.setDaemon(false);
    }

    /** Begins a worker for a queue whose target is {@code pull}. */
    public static Builder builder(DelaydClient client, String queue) {
        return new Builder(Limits.required("client", client).calls, Limits.queue(queue));
    }

    /**
     * Takes no more tasks, and waits for the handlers. After the stop timeout it interrupts them, hands
     * back the tasks that then fail, and waits for at most the client's timeout more.
     */
    @Override
    public synchronized void close() {
        if (isStopping()) {
            return;
        }
        stopping.countDown();
        try {
            leasing.join(LAST_REPLY_MILLIS);
            leasing.interrupt();
            leasing.join();
            if (!becomesIdle(stopTimeout)) {
                inHand.forEach(Attempt::interrupt);
                if (!becomesIdle(calls.timeout())) {
                    LOG.log(Level.WARNING, "the worker of queue " + queue + " closed with " + inHand.size() + " tasks in hand; they may come again");
                    return;
                }
            }
            threads.shutdown();
        } catch (InterruptedException e) {
            leasing.interrupt();
            inHand.forEach(Attempt::interrupt);
            Thread.currentThread().interrupt();
        }
    }

    private boolean isStopping() {
        return stopping.getCount() == 0;
    }

    private boolean becomesIdle(Duration within) throws InterruptedException {
        return slots.tryAcquire(concurrency, within.toNanos(), TimeUnit.NANOSECONDS);
    }

    private void leaseUntilStopped() {
        boolean failing = false;
        long lastBusy = System.nanoTime();
        try {
            while (awaitFreeSlot()) {
                try {
                    if (lease(System.nanoTime() - lastBusy < BUSY_FOR_NANOS ? BUSY_WAIT : IDLE_WAIT)) {
                        lastBusy = System.nanoTime();
                    }
                    failing = false;
                } catch (RuntimeException e) {
                    // A refusal does not end it either: a worker that had stopped by itself would go unnoticed.
                    boolean outage = e instanceof DelaydException failure && failure.isPassing();
                    if (!isStopping() && !(outage && failing)) {
                        LOG.log(outage ? Level.WARNING : Level.ERROR, "leasing from queue " + queue + " failed, and will be tried again: " + e);
                    }
                    failing = true;
                    lastBusy = System.nanoTime();
                    stopping.await(outage ? AFTER_OUTAGE_MILLIS : AFTER_REFUSAL_MILLIS, TimeUnit.MILLISECONDS);
                }
            }
        } catch (InterruptedException closed) {
            Thread.currentThread().interrupt();
        }
    }

    /** Reports whether to lease more. */
    private boolean awaitFreeSlot() throws InterruptedException {
        slots.acquire();
        slots.release();
        return !isStopping();
    }

    /** Asks for as many tasks as there are free slots, starts each, and reports whether there were any. */
    private boolean lease(Duration wait) {
        var request = Wire.object().put("max_tasks", Math.min(slots.availablePermits(), Limits.MAX_BATCH)).put("wait", wait.toSeconds() + "s");
        int turn = lessors.turn();
        JsonNode leases;
        try {
            leases = lessors.send("POST", queue + "/tasks:lease", request.toString(), wait.plus(calls.patience())).path("leases");
        } catch (DelaydException e) {
            lessors.leave(turn); // after a refusal too, which may be this node's alone, as in an upgrade
            throw e;
        }
        if (leases.isEmpty()) {
            lessors.leave(turn); // a node that has lost its store has nothing too
        }
        for (JsonNode lease : leases) {
            var attempt = new Attempt(calls, lease);
            slots.acquireUninterruptibly();
            inHand.add(attempt);
            threads.execute(() -> work(attempt));
        }
        return !leases.isEmpty();
    }

    private void work(Attempt attempt) {
        try {
            attempt.run(handler, threads);
        } catch (InterruptedException e) {
            attempt.interrupt();
        } finally {
            inHand.remove(attempt);
            slots.release();
        }
    }

    /** Varies a worker. */
    public static final class Builder {
        private final Calls calls;
        private final String queue;
        private int concurrency = 16;
        private Duration stopTimeout = Duration.ofSeconds(30);

        private Builder(Calls calls, String queue) {
            this.calls = calls;
            this.queue = queue;
        }

        /** Sets how many tasks are in hand at once. The default is 16. */
        public Builder concurrency(int tasks) {
            if (tasks < 1) {
                throw Limits.invalid("concurrency", "is " + tasks + "; give 1 or more");
            }
            concurrency = tasks;
            return this;
        }

        /** Sets how long {@link Worker#close} lets handlers go on before it interrupts them. The default is 30 s. */
        public Builder stopTimeout(Duration timeout) {
            stopTimeout = Limits.delay("stopTimeout", timeout);
            return this;
        }

        /**
         * Starts the worker, even if delayd is down.
         *
         * @throws DelaydException if delayd refuses the first lease, as for a wrong queue or token; a later refusal is logged, and tried again
         */
        public Worker start(MessageHandler handler) {
            var worker = new Worker(this, Limits.required("handler", handler));
            try {
                worker.lease(Duration.ZERO);
            } catch (DelaydException e) {
                if (!e.isPassing()) {
                    throw e;
                }
            }
            worker.leasing.start();
            return worker;
        }
    }
}
