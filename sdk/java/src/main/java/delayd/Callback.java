package delayd;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import delayd.Inbox.Reply;
import java.time.Instant;
import java.time.format.DateTimeParseException;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.regex.Pattern;

/** One HTTP request from delayd, which carries a task or a batch. */
record Callback(Function<String, String> headers, byte[] body) {
    private static final System.Logger LOG = System.getLogger(Inbox.class.getName());
    /** Matches every key that delayd gives a task, be it random or made from an outbox's row. */
    private static final Pattern TASK_KEY = Pattern.compile("[A-Z2-7]{26,}");

    /** Verifies the request, unless signatures is null, and has the handler take its messages. */
    Reply answer(Signatures signatures, MessageBatchHandler handler) {
        // The id is signed. The header is not, so it must not turn a task's payload into a batch, and a proxy may drop it.
        String id = header("Webhook-Id");
        boolean isBatch = id.startsWith("batch-") || !header("Delayd-Batch").isEmpty();
        if (isBatch && TASK_KEY.matcher(id).matches()) {
            return failure(400, "the request has Delayd-Batch, but its Webhook-Id is the key of one task; remove whatever adds that header", Map.of());
        }
        if (body.length > (isBatch ? Limits.MAX_REQUEST : Limits.MAX_PAYLOAD)) {
            return failure(400, "the body is over " + (isBatch ? "4 MiB" : "256 KiB") + ", so it is not delayd's", Map.of());
        }
        Optional<String> fault = fault(signatures, id);
        if (fault.isPresent()) {
            return failure(401, "not a verified callback: " + fault.get(), Map.of());
        }
        List<Message> messages;
        try {
            messages = isBatch ? batch() : List.of(message());
        } catch (IllegalArgumentException e) {
            return failure(400, "the body is not a batch: " + e.getMessage(), Map.of());
        }
        Map<String, Throwable> failures;
        try {
            failures = handler.handle(messages);
        } catch (Exception e) {
            failures = Batches.allFail(messages, e);
        }
        return isBatch ? results(messages, failures) : reply(messages.get(0), failures.get(messages.get(0).key()));
    }

    private Optional<String> fault(Signatures signatures, String id) {
        if (!InboxTable.fitsKey(id)) {
            return Optional.of("Webhook-Id must hold a key of 1 to " + InboxTable.COLUMN_SIZE + " bytes");
        }
        return signatures == null ? Optional.empty() : signatures.fault(id, header("Webhook-Timestamp"), header("Webhook-Signature"), body, Instant.now());
    }

    private Message message() {
        return new Message(header("Webhook-Id"), body, header("Content-Type"), header("Delayd-Queue"), header("Delayd-Task-Id"),
                attempt(header("Delayd-Attempt")), dueAt(header("Delayd-Due-At")), header("Traceparent"));
    }

    private List<Message> batch() {
        JsonNode tasks = Wire.parse(body).path("tasks");
        if (!tasks.isArray() || tasks.isEmpty() || tasks.size() > Limits.MAX_BATCH) {
            throw Limits.invalid("tasks", "must hold 1 to " + Limits.MAX_BATCH + " tasks");
        }
        String queue = header("Delayd-Queue");
        var messages = new ArrayList<Message>();
        for (JsonNode task : tasks) {
            messages.add(new Message(InboxTable.key(task.path("key").textValue()), Base64.getDecoder().decode(task.path("payload_base64").asText()),
                    task.path("content_type").asText(), queue, task.path("id").asText(),
                    attempt(task.path("attempt").asText()), dueAt(task.path("due_at").asText()), task.path("traceparent").asText()));
        }
        return messages;
    }

    /** The attempt and the due time only inform, so a bad one fails nothing. */
    private static int attempt(String text) {
        return text.matches("[0-9]{1,9}") ? Integer.parseInt(text) : 0;
    }

    private static Instant dueAt(String text) {
        try {
            return Instant.parse(text);
        } catch (DateTimeParseException e) {
            return null;
        }
    }

    /** Tries lower case too, which is how some frameworks fill a plain map. */
    private String header(String name) {
        String value = headers.apply(name);
        return value != null ? value : Objects.toString(headers.apply(name.toLowerCase(Locale.ROOT)), "");
    }

    private static Reply reply(Message message, Throwable thrown) {
        if (thrown == null) {
            return new Reply(204, Map.of(), "");
        }
        if (thrown instanceof Error error) {
            throw error;
        }
        Verdict verdict = judge(message, thrown);
        if (verdict.snooze() != null) {
            // Not a 2xx: if a proxy dropped the header, that would pass for done.
            return failure(425, verdict.text(), Map.of("Delayd-Snooze", verdict.snooze().when));
        }
        return verdict.never() ? failure(422, verdict.text(), Map.of("Delayd-Retry", "never")) : failure(500, verdict.text(), Map.of());
    }

    private static Reply results(List<Message> messages, Map<String, Throwable> failures) {
        ObjectNode reply = Wire.object();
        var results = reply.putArray("results");
        for (Message message : messages) {
            if (failures.get(message.key()) == Batches.OUT_OF_TIME) {
                continue;
            }
            ObjectNode result = results.addObject().put("key", message.key());
            if (failures.containsKey(message.key())) {
                judge(message, failures.get(message.key())).addTo(result);
            }
        }
        return new Reply(200, Map.of("Content-Type", "application/json; charset=utf-8"), reply.toString());
    }

    private static Verdict judge(Message message, Throwable thrown) {
        Verdict verdict = Verdict.of(thrown);
        if (verdict.snooze() == null) {
            LOG.log(System.Logger.Level.WARNING, "the callback for task " + Limits.quote(message.taskId()) + " failed", thrown);
        }
        return verdict;
    }

    private static Reply failure(int status, String text, Map<String, String> verdict) {
        var headers = new HashMap<>(verdict);
        headers.put("Content-Type", "text/plain; charset=utf-8");
        return new Reply(status, Map.copyOf(headers), text);
    }
}
