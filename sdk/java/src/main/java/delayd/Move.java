package delayd;

import java.time.Duration;
import java.time.Instant;

/** One item of {@link DelaydClient#rescheduleAll}. */
public final class Move {
    final String id;
    final When when;
    final boolean isPostponement;

    private Move(String id, When when, boolean isPostponement) {
        this.id = Limits.id(id);
        this.when = when;
        this.isPostponement = isPostponement;
    }

    /** Moves a task to the delay after the call. */
    public static Move to(String id, Duration delay) {
        return new Move(id, When.after("delay", delay), false);
    }

    /** Moves a task to a time. */
    public static Move to(String id, Instant dueAt) {
        return new Move(id, When.at("due_at", dueAt), false);
    }

    /** Adds to the time that a task has. */
    public static Move by(String id, Duration by) {
        return new Move(id, When.after("by", by), true);
    }

    /** Returns the task's id. */
    public String id() {
        return id;
    }
}
