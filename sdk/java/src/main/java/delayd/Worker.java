package delayd;

import com.fasterxml.jackson.databind.JsonNode;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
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
 * <p>A task's lease is extended while its handler runs. If the lease is lost, as when the task is
 * cancelled, or the task timeout passes, the handler's thread is interrupted. A task can come twice,
 * with the same key: {@link Inbox#once} gives it one effect.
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
    private final Acks acks;
    private final MessageBatchHandler handler;
    private final int concurrency;
    private final int tasksPerJob;
    private final Duration taskTimeout;
    private final Duration stopTimeout;

    private final Semaphore slots;
    private final Set<Job> inHand = ConcurrentHashMap.newKeySet();
    private final ExecutorService threads; // the slots bound it, to two for each
    private final Thread leasing;
    private final CountDownLatch stopping = new CountDownLatch(1);

    private Worker(Builder builder, MessageBatchHandler handler, int tasksPerJob) {
        calls = builder.calls;
        lessors = calls.nodes().copy();
        queue = builder.queue;
        acks = new Acks(calls, queue);
        concurrency = builder.concurrency;
        taskTimeout = builder.taskTimeout;
        stopTimeout = builder.stopTimeout;
        this.handler = handler;
        this.tasksPerJob = tasksPerJob;
        slots = new Semaphore(concurrency);
        threads = Executors.newCachedThreadPool(new Daemons("delayd-work-" + queue)); // a handler that ignores the stop must not hold up the exit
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
                inHand.forEach(Job::stop);
                if (!becomesIdle(calls.timeout())) {
                    LOG.log(Level.WARNING, "the worker of queue " + queue + " closed with " + inHand.size() + " handlers still running; their tasks may come again");
                    return;
                }
            }
            threads.shutdown();
        } catch (InterruptedException e) {
            leasing.interrupt();
            inHand.forEach(Job::stop);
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
                    if (failing) {
                        LOG.log(Level.INFO, "leasing from queue " + queue + " works again");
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

    /** Asks for as many tasks as the free slots can take, starts them, and reports whether there were any. */
    private boolean lease(Duration wait) {
        long room = (long) slots.availablePermits() * tasksPerJob;
        var request = Wire.object().put("max_tasks", Math.min(room, Limits.MAX_BATCH)).put("wait", wait.toSeconds() + "s");
        int turn = lessors.turn();
        JsonNode reply;
        try {
            reply = lessors.send("POST", queue + "/tasks:lease", request.toString(), wait.plus(calls.patience())).path("leases");
        } catch (DelaydException e) {
            lessors.abandon(turn); // after a refusal too, which may be this node's alone, as in an upgrade
            throw e;
        }
        var leases = new ArrayList<Lease>();
        reply.forEach(lease -> leases.add(Lease.of(lease)));
        if (leases.isEmpty()) {
            lessors.leave(turn); // a node that has lost its store has nothing too
        }
        for (int from = 0; from < leases.size(); from += tasksPerJob) {
            var job = new Job(acks, List.copyOf(leases.subList(from, Math.min(from + tasksPerJob, leases.size()))), taskTimeout);
            slots.acquireUninterruptibly();
            inHand.add(job);
            threads.execute(() -> work(job));
        }
        return !leases.isEmpty();
    }

    private void work(Job job) {
        try {
            job.run(handler, threads);
        } catch (InterruptedException e) {
            job.stop();
        } finally {
            inHand.remove(job);
            slots.release();
        }
    }

    /** Varies a worker. */
    public static final class Builder {
        private final Calls calls;
        private final String queue;
        private int concurrency = 16;
        private int maxBatch = 100;
        private Duration taskTimeout = Duration.ofHours(1);
        private Duration stopTimeout = Duration.ofSeconds(30);

        private Builder(Calls calls, String queue) {
            this.calls = calls;
            this.queue = queue;
        }

        /** Sets how many calls of the handler run at once. The default is 16. */
        public Builder concurrency(int tasks) {
            if (tasks < 1) {
                throw Limits.invalid("concurrency", "is " + tasks + "; give 1 or more");
            }
            concurrency = tasks;
            return this;
        }

        /** Sets the most tasks that a handler given to {@link #startBatch} gets at once. The default is 100. */
        public Builder maxBatch(int tasks) {
            if (tasks < 1 || tasks > Limits.MAX_BATCH) {
                throw Limits.invalid("maxBatch", "is " + tasks + "; give 1 to " + Limits.MAX_BATCH);
            }
            maxBatch = tasks;
            return this;
        }

        /** Sets how long one call of the handler may run. Then it is interrupted, and the attempt fails. The default is an hour. */
        public Builder taskTimeout(Duration timeout) {
            taskTimeout = Limits.positive("taskTimeout", timeout);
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
            return start(new Worker(this, Batches.oneByOne(handler, Batches.NEVER_LATE), 1));
        }

        /** Is {@link #start} for a handler that takes the tasks that are due together. Nothing waits for a batch to fill. */
        public Worker startBatch(MessageBatchHandler handler) {
            return start(new Worker(this, Limits.required("handler", handler), maxBatch));
        }

        private static Worker start(Worker worker) {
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
