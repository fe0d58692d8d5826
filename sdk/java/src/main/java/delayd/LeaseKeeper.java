package delayd;

import com.fasterxml.jackson.databind.JsonNode;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;

/** Extends the leases of one job, sends its results, and logs what becomes of them. One thread uses it. */
final class LeaseKeeper {
    private static final System.Logger LOG = System.getLogger(Worker.class.getName());
    /**
     * A job that outlasts FIRST_EXTENSION has its leases extended by at least MIN_EXTENSION, so that it survives
     * a restart of the only node. In return, the job of a worker that crashes waits that long for its retry.
     */
    private static final Duration FIRST_EXTENSION = Duration.ofSeconds(1);
    private static final Duration MIN_EXTENSION = Duration.ofSeconds(30);
    private static final long AFTER_OUTAGE_NANOS = Duration.ofMillis(250).toNanos();

    private final Acks acks;
    private final List<Lease> leases;
    private final long intervalNanos;
    private final Duration extension;

    private List<Lease> held;
    private long expiresAt;
    private long extendAt;
    private boolean failing;

    /** Takes leases that came in one reply, just now. */
    LeaseKeeper(Acks acks, List<Lease> leases) {
        this.acks = acks;
        this.leases = leases;
        Duration length = leases.get(0).length();
        intervalNanos = length.toNanos() / 3;
        extension = length.compareTo(MIN_EXTENSION) > 0 ? length : MIN_EXTENSION;
        held = leases;
        expiresAt = System.nanoTime() + length.toNanos();
        extendAt = System.nanoTime() + Math.min(FIRST_EXTENSION.toNanos(), intervalNanos);
    }

    long nanosUntilExtension() {
        return extendAt - System.nanoTime();
    }

    /** Makes one try at extending the leases, and reports whether any is still held. */
    boolean extend() throws InterruptedException {
        long sentAt = System.nanoTime();
        Outcome outcome = send(held, lease -> lease.ack().put("extend", extension.toMillis() + "ms"), expiresAt, "lost the lease");
        held = outcome.notRefused;
        long now = System.nanoTime();
        if (outcome.outage == null) {
            if (failing && !held.isEmpty()) {
                LOG.log(Level.INFO, Lease.names(held) + ": the lease is extended again");
            }
            expiresAt = sentAt + extension.toNanos();
        } else if (expiresAt - now < AFTER_OUTAGE_NANOS) {
            LOG.log(Level.WARNING, Lease.names(held) + " lost the lease, which no node extended in time: " + outcome.outage.getMessage());
            return false;
        } else if (!failing) {
            LOG.log(Level.WARNING, Lease.names(held) + ": extending the lease failed, and will be tried again for the "
                    + TimeUnit.NANOSECONDS.toSeconds(expiresAt - now) + " s that it lasts: " + outcome.outage.getMessage());
        }
        failing = outcome.outage != null;
        extendAt = now + (failing ? AFTER_OUTAGE_NANOS : intervalNanos);
        return !held.isEmpty();
    }

    /** Sends each lease's result, and keeps trying for as long as a lease may last. */
    void report(Function<Lease, JsonNode> result) throws InterruptedException {
        long deadline = System.nanoTime() + extension.toNanos();
        String unrecorded = "has a result that was not recorded";
        Outcome outcome = send(leases, result, deadline, unrecorded);
        while (outcome.outage != null && deadline - System.nanoTime() > AFTER_OUTAGE_NANOS) {
            TimeUnit.NANOSECONDS.sleep(AFTER_OUTAGE_NANOS);
            outcome = send(outcome.unanswered, result, deadline, unrecorded);
        }
        if (outcome.outage != null) {
            LOG.log(Level.WARNING, Lease.names(outcome.unanswered) + " " + unrecorded + ": " + outcome.outage.getMessage());
        }
    }

    /** How one try ended. The unanswered leases met the outage, which is null if there are none. */
    private record Outcome(List<Lease> notRefused, List<Lease> unanswered, DelaydException outage) {}

    private Outcome send(List<Lease> some, Function<Lease, JsonNode> ack, long deadline, String ifRefused) throws InterruptedException {
        var answers = acks.send(some.stream().map(ack).toList(), Duration.ofNanos(Math.max(deadline - System.nanoTime(), AFTER_OUTAGE_NANOS)));
        var notRefused = new ArrayList<Lease>();
        var unanswered = new ArrayList<Lease>();
        DelaydException outage = null;
        for (int i = 0; i < some.size(); i++) {
            DelaydException error = answers.get(i).error().orElse(null);
            if (error != null && !error.isPassing()) {
                LOG.log(Level.WARNING, Lease.names(List.of(some.get(i))) + " " + ifRefused + ": " + error.getMessage());
                continue;
            }
            notRefused.add(some.get(i));
            if (error != null) {
                unanswered.add(some.get(i));
                outage = error;
            }
        }
        return new Outcome(notRefused, unanswered, outage);
    }
}
