package delayd;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.node.TextNode;
import java.net.URLEncoder;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.function.Function;
import java.util.regex.Pattern;
import javax.net.ssl.SSLContext;

/**
 * Calls delayd over REST. Share one across a program; it needs no closing. To schedule inside a
 * database transaction, use the {@link Outbox}.
 *
 * <p>A call that meets an outage is tried again, on the next node, until its time is up. Its tries share
 * a request id, so it is applied once, and each sends what is left of a delay, so the deadline does not
 * move. A call that fails throws {@link DelaydException}.
 *
 * <p>A batch has up to 1,000 items and 4 MiB, and returns a result for each, in order. One refused item
 * does not affect the others.
 */
public final class DelaydClient {
    final Calls calls;

    private DelaydClient(Calls calls) {
        this.calls = calls;
    }

    /** Takes the HTTP addresses of one or more nodes, such as {@code http://127.0.0.1:7080}. */
    public static Builder builder(String... urls) {
        return new Builder(urls);
    }

    /** Asks for a callback. An id that exists is left as it is. */
    public ScheduleResponse schedule(String queue, TaskSpec task) {
        return schedule(queue, task, IfExists.KEEP);
    }

    /** Asks for a callback, and says what to do if the id exists. */
    public ScheduleResponse schedule(String queue, TaskSpec task, IfExists ifExists) {
        return scheduleAll(queue, Collections.singletonList(task), ifExists).get(0).orElseThrow();
    }

    /** Schedules a batch. */
    public List<Result<ScheduleResponse>> scheduleAll(String queue, List<TaskSpec> tasks, IfExists ifExists) {
        Limits.required("ifExists", ifExists);
        return batch(queue, "batchSchedule", Wire.object(), "tasks", tasks, Wire::scheduled, task -> {
            // Always base64, which keeps the bytes whether or not they are JSON.
            ObjectNode item = change(Limits.required("task", task).id).put("if_exists", ifExists.name())
                    .put("payload_base64", Base64.getEncoder().encodeToString(task.payload))
                    .put("content_type", task.contentType).put("traceparent", task.traceparent);
            return elapsed -> item.put(task.when.field(), task.when.less(elapsed).text());
        });
    }

    /** Cancels a task, and says whether that came in time. Repeating it gives the same outcome. */
    public CancelOutcome cancel(String queue, String id) {
        return cancel(queue, id, false);
    }

    /** Cancels a task. With allowMissing, the cancel of an unknown id succeeds, and stops a schedule of it that arrives later. */
    public CancelOutcome cancel(String queue, String id, boolean allowMissing) {
        return cancelAll(queue, Collections.singletonList(id), allowMissing).get(0).orElseThrow();
    }

    /** Cancels a batch. */
    public List<Result<CancelOutcome>> cancelAll(String queue, List<String> ids, boolean allowMissing) {
        return batch(queue, "batchCancel", Wire.object().put("allow_missing", allowMissing), "ids", ids,
                result -> Wire.outcome(result.path("outcome")), id -> elapsed -> TextNode.valueOf(Limits.id(id)));
    }

    /** Cancels a task unless it has succeeded, and removes its payload and every reply and error text. It cannot be undone. */
    public CancelOutcome erase(String queue, String id) {
        return erase(queue, id, false);
    }

    /** Erases a task. With allowMissing, an unknown id succeeds, and a schedule of it that arrives later stores nothing. */
    public CancelOutcome erase(String queue, String id, boolean allowMissing) {
        String request = Wire.object().put("allow_missing", allowMissing).toString();
        return Wire.outcome(calls.single("POST", taskPath(queue, id) + ":erase", request).path("outcome"));
    }

    /** Moves a waiting task to the delay after this call. */
    public Task reschedule(String queue, String id, Duration delay) {
        return move(queue, Move.to(id, delay));
    }

    /** Moves a waiting task to a time. */
    public Task reschedule(String queue, String id, Instant dueAt) {
        return move(queue, Move.to(id, dueAt));
    }

    /** Adds to the time that a waiting task has, once, however many tries it takes. */
    public Task postpone(String queue, String id, Duration by) {
        return move(queue, Move.by(id, by));
    }

    /** Moves a batch of waiting tasks. */
    public List<Result<Task>> rescheduleAll(String queue, List<Move> moves) {
        return batch(queue, "batchReschedule", Wire.object(), "tasks", moves, result -> Wire.task(result.path("task")), move -> {
            ObjectNode item = change(Limits.required("move", move).id);
            return elapsed -> move.isPostponement ? item.put("by", move.when.text()) : item.put(move.when.field(), move.when.less(elapsed).text());
        });
    }

    /** Tries a DEAD task again, with the same key and a new retry budget. */
    public Task replay(String queue, String id) {
        return Wire.task(calls.single("POST", taskPath(queue, id) + ":replay", change(id).toString()));
    }

    /** Returns a task with its payload and history. */
    public Task get(String queue, String id) {
        return Wire.task(calls.single("GET", taskPath(queue, id), null));
    }

    /** Creates a queue, or replaces all of its settings, which are the REST API's JSON: {@code {"pull": {}}}. */
    public void putQueue(String queue, String settingsJson) {
        calls.single("PUT", Limits.queue(queue), Limits.required("settingsJson", settingsJson));
    }

    /** Creates a recurring schedule or replaces it, from the REST API's JSON: {@code {"every": "10m"}}. */
    public void putSchedule(String queue, String name, String scheduleJson) {
        calls.single("PUT", Limits.queue(queue) + "/schedules/" + segment("name", name), Limits.required("scheduleJson", scheduleJson));
    }

    private Task move(String queue, Move move) {
        return rescheduleAll(queue, List.of(move)).get(0).orElseThrow();
    }

    private <I, R> List<Result<R>> batch(String queue, String verb, ObjectNode request, String field, List<I> items,
            Function<JsonNode, R> read, Function<I, Calls.Item> write) {
        return calls.batch(Limits.queue(queue) + "/tasks:" + verb, request, field, Limits.required(field, items).stream().map(write).toList())
                .stream().map(result -> result.map(read)).toList();
    }

    /** Begins the body of a change that is applied once, however often it is sent. */
    private static ObjectNode change(String id) {
        return Wire.object().put("id", id).put("request_id", UUID.randomUUID().toString());
    }

    private static String taskPath(String queue, String id) {
        return Limits.queue(queue) + "/tasks/" + segment("id", id);
    }

    /** A colon that was left plain would start an action, as in the id "a:cancel". */
    private static String segment(String field, String id) {
        return URLEncoder.encode(Limits.id(field, id), UTF_8);
    }

    /** Says how to reach delayd. */
    public static final class Builder {
        private static final Pattern URL = Pattern.compile("https?://([A-Za-z0-9.-]+|\\[[0-9A-Fa-f:.]+])(:[0-9]{1,5})?(/[\\w.~-]+)*/?");

        private final List<String> urls = new ArrayList<>();
        private SSLContext tls;
        private String token = "";
        private Duration timeout = Duration.ofSeconds(15);

        private Builder(String... urls) {
            if (urls == null || urls.length == 0) {
                throw Limits.invalid("urls", "is empty; give a node's HTTP address, such as \"http://127.0.0.1:7080\"");
            }
            for (String url : urls) {
                if (url == null || !URL.matcher(url.strip()).matches()) { // not shown, since it may hold a password
                    throw Limits.invalid("urls[" + this.urls.size() + "]",
                            "is not one address such as \"http://127.0.0.1:7080\", with no user or query, and no _ in the host");
                }
                this.urls.add(url.strip().replaceFirst("/$", ""));
            }
        }

        /** Sets the bearer token. Null or empty means none. */
        public Builder token(String token) {
            String stripped = token == null ? "" : token.strip();
            if (!stripped.matches("[ -~]*")) {
                throw Limits.invalid("token", "has a character that a header cannot hold; use printable ASCII");
            }
            this.token = stripped;
            return this;
        }

        /** Bounds a call with all its retries; a node that takes a third of it to answer counts as failed. The default is 15 s. */
        public Builder timeout(Duration timeout) {
            this.timeout = Limits.positive("timeout", timeout);
            return this;
        }

        /** Sets the authorities and the client certificate for https addresses. The default is the JVM's. */
        public Builder sslContext(SSLContext context) {
            tls = Limits.required("sslContext", context);
            return this;
        }

        /** Returns the client. It connects on first use, so delayd need not be up yet. */
        public DelaydClient build() {
            return new DelaydClient(new Calls(new Nodes(new Connections(tls), List.copyOf(urls), token), timeout, timeout.dividedBy(3)));
        }
    }
}
