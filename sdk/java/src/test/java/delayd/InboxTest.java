package delayd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.annotation.JsonProperty;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;

class InboxTest extends OnServers {
    private static final String OTHER_SECRET = "whsec_b3RoZXItb3RoZXItb3RoZXItb3RoZXIt";

    record Order(@JsonProperty(value = "order_id", required = true) long id) {}

    /** Leaves it to pushTo, since a change to a queue would take a while to reach the other node. */
    @Override
    void createQueue() {}

    @Test
    void aTimeoutThatIsDeliveredTwiceIsAppliedOnce() throws Exception {
        Inbox inbox = Inbox.builder(database).secrets(OTHER_SECRET, SECRET + "\n").build();
        var handled = new CopyOnWriteArrayList<Message>();
        var statuses = new CopyOnWriteArrayList<Integer>();
        pushTo((request, body) -> {
            var reply = inbox.receive(request.getRequestHeaders()::getFirst, body, (transaction, message) -> {
                handled.add(message);
                effect(transaction, "closed " + message.decode(Order.class).id());
            });
            statuses.add(reply.status());
            return statuses.size() == 1 ? null : reply; // the first reply is lost
        });
        String trace = "0af7651916cd43dd8448eb211c80319c";
        Connection transaction = begin();
        Outbox.schedule(transaction, queue, TaskSpec.of("order-1", Duration.ZERO)
                .withPayload("{\"order_id\": 9007199254740993, \"note\": \"订单\"}").withTraceparent("00-" + trace + "-b7ad6b7169203331-01"));
        transaction.commit();
        awaitRelay();

        Task task = awaitState("order-1", Task.State.SUCCEEDED);
        assertEquals(List.of(204, 204), statuses);
        assertEquals(List.of("closed 9007199254740993"), effects());
        assertIsOf(task, trace, handled.get(0));
    }

    @Test
    void delaydUnderstandsEachVerdictAndNoneKeepsAnything() throws Exception {
        Inbox inbox = Inbox.builder(database).secrets(SECRET).build();
        Instant later = Instant.now().plus(HOUR).truncatedTo(ChronoUnit.SECONDS);
        List<Exception> script = new CopyOnWriteArrayList<>(List.of(new Exception("no stock service"), new SnoozeException(Duration.ofMillis(-1)),
                new CompletionException(new NeverException("no such order")), new SnoozeException(later)));
        pushTo((request, body) -> inbox.receive(request.getRequestHeaders()::getFirst, body, (transaction, message) -> {
            effect(transaction, "with " + script.size() + " left");
            if (!script.isEmpty()) {
                throw script.remove(0);
            }
        }));
        delayd.schedule(queue, TaskSpec.of("a", Duration.ZERO));
        assertEquals(List.of("FAILED", "SNOOZED", "REFUSED"), results(awaitState("a", Task.State.DEAD)));
        delayd.replay(queue, "a");
        await("the snooze", () -> later.equals(delayd.get(queue, "a").nextAttemptAt()));
        delayd.reschedule(queue, "a", Duration.ZERO);
        awaitState("a", Task.State.SUCCEEDED);
        assertEquals(List.of("with 0 left"), effects());
    }

    @Test
    void aBatchHandlerTakesDelaydsBatches() throws Exception {
        Inbox inbox = Inbox.builder(database).secrets(SECRET).build();
        var sizes = new CopyOnWriteArrayList<Integer>();
        assertBatchesAreApplied((request, body) -> inbox.receiveBatch(request.getRequestHeaders()::getFirst, body, (transaction, messages) -> {
            sizes.add(messages.size());
            for (Message message : messages) {
                applyAllButTheFirst(transaction, message);
            }
        }));
        assertTrue(sizes.stream().anyMatch(size -> size > 1), sizes.toString());
    }

    @Test
    void aHandlerOfOneMessageTakesThemToo() throws Exception {
        Inbox inbox = Inbox.builder(database).secrets(SECRET).build();
        assertBatchesAreApplied((request, body) -> inbox.receive(request.getRequestHeaders()::getFirst, body, this::applyAllButTheFirst));
    }

    @Test
    void aMessageOfABatchHasItsFieldsAndItsOwnVerdict() throws Exception {
        Inbox inbox = Inbox.builder(database).secrets(SECRET).build();
        Instant later = Instant.now().plus(HOUR).truncatedTo(ChronoUnit.SECONDS);
        var handled = new CopyOnWriteArrayList<Message>();
        List<Exception> script = List.of(new Exception("no stock service"), new SnoozeException(Duration.ZERO), new SnoozeException(later));
        pushTo(closeLater(new Endpoint((request, body) -> inbox.receiveBatch(request.getRequestHeaders()::getFirst, body, (transaction, messages) -> {
            handled.addAll(messages);
            throw script.get(handled.size() - 1);
        }))).url(), 10);
        String payload = " {\"note\": \"订单\", \"n\": 1.10}\n";
        String trace = "0af7651916cd43dd8448eb211c80319c";
        Task task = delayd.schedule(queue, TaskSpec.of("a", Duration.ZERO).withPayload(payload).withTraceparent("00-" + trace + "-b7ad6b7169203331-01")).task();
        await("the snooze", () -> later.equals(delayd.get(queue, "a").nextAttemptAt()));
        assertEquals(List.of("FAILED", "SNOOZED", "SNOOZED"), results(delayd.get(queue, "a")));
        Message message = handled.get(0);
        assertIsOf(task, trace, message);
        assertEquals(payload, new String(message.payload(), UTF_8));
    }

    @Test
    void whatIsNotVerifiedReachesNoHandler() throws Exception {
        Inbox inbox = Inbox.builder(database).secrets(OTHER_SECRET).build();
        Inbox.Handler handler = (transaction, message) -> effect(transaction, "forged");
        pushTo((request, body) -> inbox.receive(request.getRequestHeaders()::getFirst, body, handler));
        delayd.schedule(queue, TaskSpec.of("a", Duration.ZERO));
        await("a refusal", () -> delayd.get(queue, "a").lastError().contains("401"));
        delayd.cancel(queue, "a");
        assertEquals(401, deliver(inbox, "key", handler).status());
        assertEquals(401, deliver(unsigned(), "", handler).status());
        assertEquals(401, deliver(unsigned(), "é".repeat(65), handler).status());
        assertEquals(400, unsigned().receive(Map.of("Webhook-Id", "key")::get, new byte[Limits.MAX_PAYLOAD + 1], handler).status());
        assertEquals(List.of(), effects());
    }

    @Test
    void keysCompareAsBytesWithinAConsumer() {
        var keys = List.of("key", "KEY", "key ", "007", "7");
        Stream.concat(keys.stream(), keys.stream()).forEach(key -> assertEquals(204, apply(unsigned(), key)));
        assertEquals(keys, effects());
        apply(Inbox.builder(database).unsigned().consumer(queue + "-other").build(), "key");
        assertEquals(keys.size() + 1, effects().size());
    }

    @Test
    void duplicatesThatWaitBehindARollbackApplyOnce() throws Exception {
        Connection holder = holdKey("key");
        var duplicates = Stream.generate(() -> CompletableFuture.supplyAsync(() -> apply(unsigned(), "key"), work -> new Thread(work).start())).limit(4).toList();
        await("the duplicates to line up", () -> statementsLike("INSERT INTO delayd_inbox%") == duplicates.size());
        holder.rollback();
        assertEquals(List.of(204, 204, 204, 204), duplicates.stream().map(CompletableFuture::join).toList());
        assertEquals(List.of("key"), effects());
    }

    @Test
    void aHandlersOwnDuplicateKeyIsAFailure() {
        assertEquals(500, deliver(unsigned(), "key", (transaction, message) -> {
            try (var statement = transaction.createStatement()) {
                statement.execute("INSERT INTO effects (id) VALUES (1000000), (1000000)");
            }
        }).status());
    }

    @Test
    void aHandlerThatGoesOnAfterARollbackKeepsNothing() {
        assertEquals(500, deliver(unsigned(), "key", (transaction, message) -> {
            effect(transaction, "first half");
            transaction.rollback(); // as a deadlock does
            effect(transaction, "second half");
        }).status());
        assertEquals(204, apply(unsigned(), "key"));
        assertEquals(List.of("key"), effects());
    }

    /** MySQL undoes only the statement, and PostgreSQL the whole transaction. */
    @Test
    void aHandlerThatSwallowsAnErrorSucceedsOnlyIfItsWritesAreKept() {
        int status = deliver(unsigned(), "key", (transaction, message) -> {
            effect(transaction, "written");
            assertThrows(SQLException.class, () -> effect(transaction, "too long".repeat(100)));
        }).status();
        assertEquals(either("204 [written]", "500 []"), status + " " + effects());
    }

    @Test
    void anErrorRollsBackAndThePooledConnectionIsAsItWas() throws Exception {
        Connection pooled = closeLater(database.getConnection());
        int usual = pooled.getTransactionIsolation();
        Inbox inbox = Inbox.builder(new SingleConnectionDataSource(pooled, true)).unsigned().consumer(queue)
                .isolation(Connection.TRANSACTION_READ_COMMITTED).build();
        assertThrows(StackOverflowError.class, () -> deliver(inbox, "key", (transaction, message) -> {
            assertEquals(Connection.TRANSACTION_READ_COMMITTED, transaction.getTransactionIsolation());
            effect(transaction, "undone");
            throw new StackOverflowError();
        }));
        assertEquals(204, apply(inbox, "key"));
        assertEquals(List.of("key"), effects());
        assertTrue(pooled.getAutoCommit());
        assertEquals(usual, pooled.getTransactionIsolation());
    }

    @Test
    void verifyOnlySeesEveryDuplicateAndABadPayloadIsANever() {
        var seen = new AtomicBoolean();
        assertEquals(204, apply(unsigned(), "key"));
        var reply = unsigned().verifyOnly(Map.of("webhook-id", "key")::get, "{\"order_id\": 1} x".getBytes(UTF_8), message -> {
            seen.set(true);
            message.decode(Order.class);
        });
        assertTrue(seen.get());
        assertEquals(List.of(422, "never"), List.of(reply.status(), reply.headers().get("Delayd-Retry")));
        assertEquals(422, unsigned().verifyOnly(Map.of("webhook-id", "key")::get, "{}".getBytes(UTF_8), message -> message.decode(Order.class)).status());
        assertEquals(500, unsigned().verifyOnly(Map.of("webhook-id", "key")::get, "{}".getBytes(UTF_8), message -> message.decode(Runnable.class)).status());
    }

    @Test
    void pruneForgetsOnlyThisConsumersOldKeys() throws Exception {
        String rows = String.join(",", Stream.iterate(0, i -> i + 1).limit(2001).map(i -> "('" + queue + "', 'old-" + i + "', 1)").toList());
        jdbc.update("INSERT INTO delayd_inbox VALUES " + rows + ", (?, 'old-0', 1)", queue + "-other");
        apply(unsigned(), "new");
        assertEquals(2001, unsigned().prune(HOUR));
        assertEquals(List.of("new", "old-0"), jdbc.queryForList(
                "SELECT " + either("CAST(idempotency_key AS CHAR)", "idempotency_key") + " FROM delayd_inbox WHERE consumer LIKE ? ORDER BY 1", String.class, queue + "%"));
        assertInvalid("age", () -> unsigned().prune(Duration.ZERO));
    }

    @Test
    void badSettingsNameTheirFieldAndShowNoSecret() {
        assertInvalid("secrets", () -> Inbox.builder(database).build());
        assertInvalid("secrets", () -> Inbox.builder(database).secrets(SECRET).unsigned().build());
        assertInvalid("secrets[0]", () -> Inbox.builder(database).secrets((String) null).build());
        assertInvalid("secrets[0]", () -> Inbox.builder(database).secrets("").build());
        assertFalse(assertInvalid("secrets[1]", () -> Inbox.builder(database).secrets(SECRET, "hunter2!").build()).contains("hunter2"));
        assertInvalid("consumer", () -> Inbox.builder(database).consumer("c".repeat(129)));
        assertInvalid("isolation", () -> Inbox.builder(database).isolation(Connection.TRANSACTION_NONE));
    }

    private void assertIsOf(Task task, String trace, Message message) {
        assertEquals(List.of(task.key(), queue, task.id(), task.dueAt(), "application/json"),
                List.of(message.key(), message.queue(), message.taskId(), message.dueAt(), message.contentType()));
        assertTrue(message.attempt() > 0 && message.traceparent().contains(trace), message.toString());
    }

    private void assertBatchesAreApplied(Endpoint.Answer receiver) throws Exception {
        var counts = new CopyOnWriteArrayList<String>();
        pushTo(closeLater(new Endpoint((request, body) -> {
            counts.add(request.getRequestHeaders().getFirst("Delayd-Batch"));
            return receiver.to(request, body);
        })).url(), 10);
        assertAllButTheFirstApplied(scheduleDue(25));
        assertTrue(counts.stream().anyMatch(count -> Integer.parseInt(count) > 1), counts.toString());
    }

    private void pushTo(Endpoint.Answer receiver) throws Exception {
        pushTo(closeLater(new Endpoint(receiver)).url(), 0);
    }

    private Inbox unsigned() {
        return Inbox.builder(database).unsigned().consumer(queue).build();
    }

    private int apply(Inbox inbox, String key) {
        return deliver(inbox, key, (transaction, message) -> effect(transaction, key)).status();
    }

    private static Inbox.Reply deliver(Inbox inbox, String key, Inbox.Handler handler) {
        return inbox.receive(Map.of("Webhook-Id", key)::get, new byte[0], handler);
    }
}
