package delayd;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import delayd.DelaydException.Reason;
import java.io.IOException;
import java.math.BigDecimal;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Base64;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;

/** Reads the REST API's JSON. It passes over fields and enum values that it does not know. */
final class Wire {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Set<String> PASSING_REASONS = Set.of("OVERLOADED", "STORE_UNAVAILABLE", "NOT_DISPATCHING");
    /** gRPC's DEADLINE_EXCEEDED and UNAVAILABLE, which mark an outage whose reason is new. */
    private static final Set<Integer> PASSING_CODES = Set.of(4, 14);
    private static final Pattern DURATION_TERM = Pattern.compile("([0-9.]+)(ms|s|m|h|d)");
    private static final Map<String, Long> UNIT_MILLIS = Map.of("ms", 1L, "s", 1000L, "m", 60_000L, "h", 3_600_000L, "d", 86_400_000L);

    private Wire() {}

    static ObjectNode object() {
        return JSON.createObjectNode();
    }

    /** Returns a reply's JSON, or a missing node if it is something else, such as a proxy's error page. */
    static JsonNode parse(byte[] reply) {
        try {
            return JSON.readTree(RawPayloads.toBase64(reply));
        } catch (IOException e) {
            return JSON.missingNode();
        }
    }

    static DelaydException error(String reason, JsonNode status) {
        boolean passing = PASSING_REASONS.contains(reason) || PASSING_CODES.contains(status.path("code").asInt());
        return new DelaydException(passing ? Reason.UNAVAILABLE : constant(reason, Reason.UNKNOWN), reason + ": " + status.path("message").asText(), null);
    }

    /** Reads one of a batch's results. */
    static Result<JsonNode> result(JsonNode item) {
        JsonNode error = item.path("error");
        return new Result<>(item, error.isObject() ? error(error.path("reason").asText(), error) : null);
    }

    static Task task(JsonNode task) {
        var history = new ArrayList<Task.Event>();
        for (JsonNode event : task.path("history")) {
            history.add(new Task.Event(event.path("type").asText(), time(event.path("at")),
                    event.path("result").asText(), event.path("error").asText(), event.path("actor").asText()));
        }
        return new Task(task.path("queue").asText(), task.path("id").asText(), task.path("key").asText(),
                constant(task.path("state").asText(), Task.State.UNKNOWN), time(task.path("due_at")), time(task.path("next_attempt_at")),
                task.path("attempts").asInt(), Base64.getDecoder().decode(task.path("payload_base64").asText()), task.path("content_type").asText(),
                time(task.path("created_at")), time(task.path("finished_at")), task.path("last_error").asText(), List.copyOf(history));
    }

    static Message message(JsonNode leased) {
        Task task = task(leased);
        return new Message(task.key(), task.payload(), task.contentType(), task.queue(), task.id(),
                task.attempts(), task.dueAt(), leased.path("traceparent").asText());
    }

    static ScheduleResponse scheduled(JsonNode result) {
        return new ScheduleResponse(task(result.path("task")), result.path("created").asBoolean(),
                Optional.ofNullable(result.get("replaced")).map(Wire::outcome));
    }

    static CancelOutcome outcome(JsonNode outcome) {
        return constant(outcome.asText(), CancelOutcome.UNKNOWN);
    }

    /** Reads whole milliseconds, written as in "1m30s" or "1.5s". */
    static Duration duration(JsonNode text) {
        return Duration.ofMillis(DURATION_TERM.matcher(text.asText()).results()
                .mapToLong(term -> new BigDecimal(term.group(1)).multiply(BigDecimal.valueOf(UNIT_MILLIS.get(term.group(2)))).longValue())
                .sum());
    }

    private static Instant time(JsonNode text) {
        return text.isTextual() ? Instant.parse(text.asText()) : null;
    }

    private static <E extends Enum<E>> E constant(String name, E unknown) {
        return EnumSet.allOf(unknown.getDeclaringClass()).stream().filter(known -> known.name().equals(name)).findFirst().orElse(unknown);
    }
}
