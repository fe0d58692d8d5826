package delayd;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.time.Instant;
import java.util.regex.Pattern;

/** A task to schedule. It is immutable: each {@code with} method returns a changed copy. */
public final class TaskSpec {
    private static final Pattern TRACEPARENT = Pattern.compile("[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}");

    final String id;
    final When when;
    final byte[] payload;
    final String contentType; // null for the default
    final String traceparent; // null for none

    private TaskSpec(String id, When when, byte[] payload, String contentType, String traceparent) {
        this.id = id;
        this.when = when;
        this.payload = payload;
        this.contentType = contentType;
        this.traceparent = traceparent;
    }

    /** A task that is due the delay after the call that schedules it. */
    public static TaskSpec of(String id, Duration delay) {
        return new TaskSpec(Limits.id(id), When.after("delay", delay), new byte[0], null, null);
    }

    /** A task that is due at a time. A past one fires at once. */
    public static TaskSpec of(String id, Instant dueAt) {
        return new TaskSpec(Limits.id(id), When.at("due_at", dueAt), new byte[0], null, null);
    }

    /** Sets the bytes that the receiver gets, at most 256 KiB. */
    public TaskSpec withPayload(byte[] payload) {
        return new TaskSpec(id, when, Limits.payload(payload).clone(), contentType, traceparent);
    }

    /** Sets the payload to this text in UTF-8, as it is: JSON is not quoted again. */
    public TaskSpec withPayload(String payload) {
        if (!UTF_8.newEncoder().canEncode(Limits.required("payload", payload))) {
            throw Limits.invalid("payload", "has half of a surrogate pair, which UTF-8 cannot hold; cut text between characters");
        }
        return withPayload(payload.getBytes(UTF_8));
    }

    /** Names the payload's media type. The default is application/json. */
    public TaskSpec withContentType(String mediaType) {
        return new TaskSpec(id, when, payload, Limits.contentType(mediaType), traceparent);
    }

    /** Sets the W3C trace that the callback continues. Null, empty or malformed means none, as the standard says. */
    public TaskSpec withTraceparent(String traceparent) {
        boolean valid = traceparent != null && TRACEPARENT.matcher(traceparent).matches();
        return new TaskSpec(id, when, payload, contentType, valid ? traceparent : null);
    }

    /** Returns the task's id. */
    public String id() {
        return id;
    }
}
