package delayd;

import java.time.Instant;
import java.util.List;

/**
 * A task as delayd has it. A time that it lacks is null, and a text that it lacks is empty.
 *
 * @param key the idempotency key: the same on every attempt and replay, and new if the id is armed again
 * @param dueAt the time that was asked for
 * @param nextAttemptAt no attempt starts before this; null once the task has finished
 * @param attempts those started so far with this key
 * @param payload filled in only by {@link DelaydClient#get}
 * @param history the latest 20 events, oldest first; filled in by {@link DelaydClient#get}
 */
public record Task(String queue, String id, String key, State state, Instant dueAt, Instant nextAttemptAt, int attempts,
        byte[] payload, String contentType, Instant createdAt, Instant finishedAt, String lastError, List<Event> history) {

    /** Where a task is in its life. */
    public enum State {
        /** Waiting for its first attempt. */
        SCHEDULED,
        /** An attempt is under way. */
        RUNNING,
        /** Waiting for another attempt. */
        RETRYING,
        /** An attempt succeeded. */
        SUCCEEDED,
        /** It gets no further attempt. */
        CANCELLED,
        /** Refused for good, or out of attempts. Kept until it is replayed or cancelled. */
        DEAD,
        /** A state that this version does not know. */
        UNKNOWN
    }

    /**
     * An attempt, or something that a caller did to the task.
     *
     * @param type the API's name for it, such as ATTEMPT or RESCHEDULE
     * @param result how an attempt ended, such as SUCCEEDED, FAILED or SNOOZED
     * @param error why an attempt failed
     * @param actor the name of the token that acted
     */
    public record Event(String type, Instant at, String result, String error, String actor) {}
}
