package delayd;

import java.time.Duration;
import java.time.Instant;

/** Thrown by a handler for "not yet". Nothing is kept, and the task comes again later without spending a retry. */
public final class SnoozeException extends RuntimeException {
    private static final long serialVersionUID = 1;

    final boolean isDelay;
    final String when;

    /** Comes again after the delay. A negative one counts as zero. */
    public SnoozeException(Duration delay) {
        this(When.after("delay", Limits.required("delay", delay).isNegative() ? Duration.ZERO : delay));
    }

    /** Comes again at the time, or at once if that has passed. */
    public SnoozeException(Instant until) {
        this(Limits.required("until", until).isAfter(Instant.now()) ? When.at("until", until) : When.after("until", Duration.ZERO));
    }

    private SnoozeException(When when) {
        super("not yet: snoozed, " + when.text());
        this.isDelay = when.isDelay();
        this.when = when.text();
    }
}
