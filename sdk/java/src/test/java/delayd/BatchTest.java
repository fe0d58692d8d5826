package delayd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.DelegatingDataSource;

/** Hands the inbox batches, written as delayd writes them. */
class BatchTest extends OnServers {
    private final List<List<String>> calls = new CopyOnWriteArrayList<>();

    @Test
    void aBatchHandlerGetsOnlyTheNewKeysAndAllAtOnce() {
        assertEquals(204, inbox().receiveBatch(Map.of("Webhook-Id", "b")::get, null, this::apply).status());
        for (int delivery = 0; delivery < 2; delivery++) {
            assertEquals("[{\"key\":\"c\"},{\"key\":\"b\"},{\"key\":\"a\"},{\"key\":\"c\"}]", deliver(inbox(), List.of("c", "b", "a", "c"), this::apply).toString());
        }
        assertEquals(List.of(List.of("b"), List.of("c", "a")), calls);
        assertEquals(List.of("b", "c", "a"), effects());
    }

    @Test
    void eachVerdictEndsUpOnItsOwnMessage() {
        Inbox spring = patient(SpringInbox.builder(database, new DataSourceTransactionManager(database))).build();
        JsonNode results = deliver(spring, List.of("a", "fails", "b", "never", "c", "snoozes", "d", "overflows"), (transaction, messages) -> {
            for (Message message : messages) {
                jdbc.update("INSERT INTO effects (queue, what) VALUES (?, ?)", queue, message.key());
                switch (message.key()) {
                    case "fails" -> throw new SQLException("库存");
                    case "never" -> throw new NeverException("");
                    case "snoozes" -> throw new SnoozeException(Duration.ofSeconds(2));
                    case "overflows" -> throw new StackOverflowError();
                    default -> { }
                }
            }
        });
        assertEquals(Wire.parse("""
                [{"key": "a"}, {"key": "fails", "error": "java.sql.SQLException: 库存", "never": false},
                 {"key": "b"}, {"key": "never", "error": "the handler gave no reason", "never": true},
                 {"key": "c"}, {"key": "snoozes", "snooze_for": "2000ms"},
                 {"key": "d"}, {"key": "overflows", "error": "java.lang.StackOverflowError", "never": false}]""".getBytes(UTF_8)), results);
        assertEquals(List.of("a", "b", "c", "d"), effects());
    }

    @Test
    void oneBadMessageInAFullBatchCostsFewTransactions() {
        JsonNode results = deliver(inbox(), keys(0, 1000), (transaction, messages) -> {
            calls.add(List.of());
            if (messages.stream().anyMatch(message -> message.key().equals("k0"))) {
                throw new NeverException("no such SKU");
            }
        });
        assertEquals(List.of(1000, 1), List.of(results.size(), results.findValues("error").size()));
        assertEquals(1 + 2 * 9, calls.size());
    }

    @Test
    void batchesThatOverlapGiveEachKeyOneEffect() {
        var random = new Random(1);
        var replies = new ArrayList<CompletableFuture<JsonNode>>();
        for (int from = 0; from < 80; from += 10) {
            var keys = new ArrayList<>(keys(from, from + 50));
            Collections.shuffle(keys, random);
            replies.add(CompletableFuture.supplyAsync(() -> deliver(inbox(), keys, this::apply), work -> new Thread(work).start()));
        }
        replies.forEach(reply -> assertEquals(List.of(), reply.join().findValues("error")));
        assertEquals(keys(0, 120).stream().sorted().toList(), effects().stream().sorted().toList());
    }

    @Test
    void aKeyThatIsNotYetCommittedDoesNotPassForDone() throws Exception {
        deliver(inbox(), List.of("a"), this::apply);
        Connection holder = holdKey("b");
        Inbox dirty = Inbox.builder(database).unsigned().consumer(queue).isolation(Connection.TRANSACTION_READ_UNCOMMITTED).build();
        var reply = CompletableFuture.supplyAsync(() -> deliver(dirty, List.of("a", "b", "c"), this::apply));
        await("the batch to wait for the key", () -> reply.isDone() || statementsLike(either("SELECT idempotency_key%", "INSERT INTO delayd_inbox%")) == 1);
        holder.rollback();
        assertEquals(List.of(), reply.get().findValues("error"));
        assertEquals(List.of("a", "b", "c"), effects());
    }

    @Test
    void aDatabaseThatIsDownIsTriedOnce() {
        var tries = new AtomicInteger();
        Inbox inbox = Inbox.builder(new DelegatingDataSource(database) {
            @Override
            public Connection getConnection() throws SQLException {
                throw new SQLException("try " + tries.incrementAndGet());
            }
        }).unsigned().build();
        assertEquals(Collections.nCopies(4, "java.sql.SQLException: try 1"), deliver(inbox, keys(0, 4), this::apply).findValuesAsText("error"));
    }

    @Test
    void noPartStartsAfterAnInterrupt() {
        JsonNode results = deliver(inbox(), keys(0, 4), (transaction, messages) -> {
            apply(transaction, messages);
            throw new IllegalStateException(new InterruptedException());
        });
        assertTrue(Thread.interrupted());
        assertEquals(List.of(4, 1), List.of(results.findValues("error").size(), calls.size()));
    }

    @Test
    void aLateCallbackStartsNoFurtherPartAndLeavesTheRestOut() {
        Inbox late = patient(Inbox.builder(database)).batchTimeout(Duration.ofNanos(1)).build();
        Inbox.BatchHandler failing = (transaction, messages) -> {
            apply(transaction, messages);
            throw new SQLException("slow and broken");
        };
        assertEquals("[]", deliver(late, keys(0, 4), failing).toString());
        assertEquals(List.of("java.sql.SQLException: slow and broken"), deliver(late, keys(0, 1), failing).findValuesAsText("error"));
        assertEquals(List.of(keys(0, 4), keys(0, 1)), calls);

        Inbox.Reply reply = late.receive(BatchTest::header, body(keys(0, 4)), (transaction, message) -> effect(transaction, message.key()));
        assertEquals("{\"results\":[{\"key\":\"k0\"}]}", reply.body());
        assertEquals(List.of("k0"), effects());
    }

    @Test
    void theSignedIdSaysWhatIsABatch() {
        String key = delayd.schedule(queue, TaskSpec.of("a", Duration.ofHours(1))).task().key();
        var handled = new ArrayList<String>();
        List<Integer> statuses = Stream.of(Map.of("Webhook-Id", "batch-" + key), Map.of("Webhook-Id", "a-test", "Delayd-Batch", "1"),
                        Map.of("Webhook-Id", key), Map.of("Webhook-Id", key, "Delayd-Batch", "1"))
                .map(headers -> inbox().verifyOnly(headers::get, body(List.of("inner")), message -> handled.add(message.key())).status()).toList();
        assertEquals(List.of(200, 200, 204, 400), statuses);
        assertEquals(List.of("inner", "inner", key), handled);
    }

    @Test
    void payloadsKeepTheirBytes() {
        String json = " {\"payload\": 1.10, \"n\": [9007199254740993, \"}\\\"\"]}\n";
        var payloads = new ArrayList<byte[]>();
        inbox().verifyOnly(BatchTest::header, ("{\"tasks\":[{\"key\":\"a\",\"payload\":" + json + "},{\"key\":\"b\",\"payload_base64\":\"/wA=\"}]}").getBytes(UTF_8),
                message -> payloads.add(message.payload()));
        assertArrayEquals(new byte[][] {json.getBytes(UTF_8), {-1, 0}}, payloads.toArray());
    }

    @Test
    void whatIsNotAVerifiedBatchReachesNoHandler() {
        for (byte[] body : List.of(new byte[0], "{\"tasks\": {\"a\": 1}}".getBytes(UTF_8), "{\"tasks\": [{\"id\": \"a\"}]}".getBytes(UTF_8),
                "{\"tasks\": [{\"key\": \"a\", \"payload_base64\": \"?\"}]}".getBytes(UTF_8),
                body(List.of()), body(keys(0, 1001)), body(List.of("a", "k".repeat(129))), new byte[Limits.MAX_REQUEST + 1])) {
            assertEquals(400, inbox().receiveBatch(BatchTest::header, body, this::apply).status());
        }
        assertEquals(401, Inbox.builder(database).secrets(SECRET).build().receiveBatch(BatchTest::header, body(List.of("a")), this::apply).status());
        assertEquals(List.of(), calls);
    }

    private Inbox inbox() {
        return patient(Inbox.builder(database)).build();
    }

    /** A slow machine must not cut a batch short. */
    private Inbox.Builder patient(Inbox.Builder builder) {
        return builder.unsigned().consumer(queue).batchTimeout(Duration.ofHours(1));
    }

    private void apply(Connection transaction, List<Message> messages) throws SQLException {
        calls.add(messages.stream().map(Message::key).toList());
        for (Message message : messages) {
            effect(transaction, message.key());
        }
    }

    private static JsonNode deliver(Inbox inbox, List<String> keys, Inbox.BatchHandler handler) {
        Inbox.Reply reply = inbox.receiveBatch(BatchTest::header, body(keys), handler);
        assertEquals(200, reply.status(), reply.body());
        return Wire.parse(reply.body().getBytes(UTF_8)).path("results");
    }

    private static String header(String name) {
        return Map.of("Webhook-Id", "batch-1", "Delayd-Batch", "2").get(name);
    }

    private static byte[] body(List<String> keys) {
        return keys.stream().map(key -> "{\"key\":\"" + key + "\",\"payload\":{}}").collect(joining(",", "{\"tasks\":[", "]}")).getBytes(UTF_8);
    }

    private static List<String> keys(int from, int to) {
        return IntStream.range(from, to).mapToObj(i -> "k" + i).toList();
    }
}
