package delayd;

import delayd.DelaydException.Reason;
import java.time.Duration;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/** Tries a call again for as long as it meets an outage and has time left. */
final class Retry {
    private static final long MIN_BACKOFF = Duration.ofMillis(25).toNanos();
    private static final long MAX_BACKOFF = Duration.ofSeconds(1).toNanos();

    private Retry() {}

    interface Try<T> {
        /** Takes how long ago the first try began, and how long this one may wait for its node. */
        T make(Duration elapsed, Duration patience);
    }

    static <T> T within(Duration timeout, Duration patience, Try<T> call) {
        long start = System.nanoTime();
        long elapsed = 0;
        for (long backoff = MIN_BACKOFF; ; backoff = Math.min(2 * backoff, MAX_BACKOFF)) {
            try {
                if (Thread.interrupted()) {
                    throw interrupted(null);
                }
                return call.make(Duration.ofNanos(elapsed), Duration.ofNanos(Math.min(patience.toNanos(), timeout.toNanos() - elapsed)));
            } catch (DelaydException e) {
                if (!e.isPassing() || Thread.currentThread().isInterrupted()) {
                    throw e;
                }
                long left = timeout.toNanos() - (System.nanoTime() - start);
                sleep(Math.min(ThreadLocalRandom.current().nextLong(backoff / 2, backoff), left));
                elapsed = System.nanoTime() - start;
                if (elapsed >= timeout.toNanos()) {
                    throw new DelaydException(Reason.UNAVAILABLE,
                            "gave up after " + timeout.toMillis() + " ms, and the call may have taken effect: " + e.getMessage(), e);
                }
            }
        }
    }

    /** Leaves the thread interrupted, and returns what its call should throw. */
    static DelaydException interrupted(InterruptedException cause) {
        Thread.currentThread().interrupt();
        return new DelaydException(Reason.UNAVAILABLE, "the thread was interrupted, and the call may have taken effect", cause);
    }

    private static void sleep(long nanos) {
        try {
            TimeUnit.NANOSECONDS.sleep(nanos);
        } catch (InterruptedException e) {
            throw interrupted(e);
        }
    }
}
