package delayd;

import java.time.Duration;
import java.time.Instant;

/** A time as a caller gives it: a delay or an instant, and the other null. Both round up, so that nothing is ever early. */
record When(Long delayMillis, Long dueAtMillis) {
    private static final long ALMOST_A_MILLISECOND = 999_999;

    static When after(String field, Duration delay) {
        return new When(Limits.delay(field, delay).plusNanos(ALMOST_A_MILLISECOND).toMillis(), null);
    }

    static When at(String field, Instant time) {
        return new When(null, Limits.time(field, time).plusNanos(ALMOST_A_MILLISECOND).toEpochMilli());
    }

    boolean isDelay() {
        return delayMillis != null;
    }

    /** Returns what a retry sends, so that it aims at the same instant as the first try. */
    When less(Duration elapsed) {
        return isDelay() ? new When(Math.max(delayMillis - elapsed.toMillis(), 0), null) : this;
    }

    /** Returns this as the API writes a duration or a time. */
    String text() {
        return isDelay() ? delayMillis + "ms" : Instant.ofEpochMilli(dueAtMillis).toString();
    }

    /** Returns the field that holds this in a schedule or a reschedule. */
    String field() {
        return isDelay() ? "delay" : "due_at";
    }
}
