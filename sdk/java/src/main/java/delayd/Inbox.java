package delayd;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.time.format.DateTimeParseException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import javax.sql.DataSource;

/**
 * Gives each of delayd's callbacks one effect, however often it arrives. It verifies the signature,
 * then records the callback's key in the same transaction as the handler's writes.
 *
 * <p>It needs the table {@code delayd_inbox}, on MySQL or MariaDB. One instance serves every thread.
 */
public final class Inbox {
    private static final System.Logger LOG = System.getLogger(Inbox.class.getName());

    private final InboxTable table;
    private final Signatures signatures; // null if unsigned

    private Inbox(InboxTable table, Signatures signatures) {
        this.table = table;
        this.signatures = signatures;
    }

    /** Begins an inbox on plain JDBC, whose handlers write only through the connection that they get. See also {@link SpringInbox}. */
    public static Builder builder(DataSource database) {
        return new Builder(new JdbcTransactions(Limits.required("database", database)));
    }

    /** Applies a message in the transaction that holds its key. */
    @FunctionalInterface
    public interface Handler {
        /**
         * Neither commits, rolls back nor closes the transaction. On an exception nothing is kept, and
         * delayd calls again; see also {@link SnoozeException} and {@link NeverException}.
         */
        void handle(Connection transaction, Message message) throws Exception;
    }

    /**
     * The answer to a callback. Send all three parts: a snooze and a never are in the headers.
     *
     * @param body why it failed, which delayd keeps in the task's history; empty on success
     */
    public record Reply(int status, Map<String, String> headers, String body) {}

    /**
     * Takes an HTTP callback. The reply is 204 once the message has taken effect, now or before.
     *
     * @param headers gives a request header by name, or null, as {@code request::getHeader} does
     * @param body the request's bytes, unparsed; null counts as empty
     */
    public Reply receive(Function<String, String> headers, byte[] body, Handler handler) {
        return verifyOnly(headers, body, once(handler));
    }

    /**
     * Is {@link #receive} without the transaction, so the handler sees every duplicate. It is for an
     * effect outside the database that is safe to repeat, such as a call that passes on the message's key.
     */
    public Reply verifyOnly(Function<String, String> headers, byte[] body, MessageHandler handler) {
        Message message = messageOf(headers, body == null ? new byte[0] : body);
        if (message.payload().length > Limits.MAX_PAYLOAD) {
            return failure(400, "the body is over 256 KiB, so it is not delayd's", Map.of());
        }
        Optional<String> fault = fault(headers, message);
        if (fault.isPresent()) {
            return failure(401, "not a verified callback: " + fault.get(), Map.of());
        }
        try {
            handler.handle(message);
            return new Reply(204, Map.of(), "");
        } catch (Exception thrown) {
            if (thrown instanceof InterruptedException) {
                Thread.currentThread().interrupt();
            }
            return replyTo(thrown, message);
        }
    }

    /** Returns a handler for a {@link Worker}, with which each task has its effect once. It verifies no signature. */
    public MessageHandler once(Handler handler) {
        Limits.required("handler", handler);
        return message -> table.once(message, handler);
    }

    /**
     * Forgets this consumer's keys that are older than the age, and returns how many. A callback whose
     * key is forgotten takes effect again, so keep keys for as long as a task could be retried or replayed.
     */
    public long prune(Duration age) throws SQLException {
        return table.prune(Instant.now().minus(Limits.positive("age", age)));
    }

    private Optional<String> fault(Function<String, String> headers, Message message) {
        if (!InboxTable.fitsKey(message.key())) {
            return Optional.of("Webhook-Id must hold a key of 1 to " + InboxTable.COLUMN_SIZE + " bytes");
        }
        return signatures == null ? Optional.empty() : signatures.fault(
                message.key(), header(headers, "Webhook-Timestamp"), header(headers, "Webhook-Signature"), message.payload(), Instant.now());
    }

    private static Reply replyTo(Exception thrown, Message message) {
        Verdict verdict = Verdict.of(thrown);
        if (verdict.snooze() != null) {
            // Not a 2xx: if a proxy dropped the header, that would pass for done.
            return failure(425, verdict.text(), Map.of("Delayd-Snooze", verdict.snooze().when));
        }
        LOG.log(System.Logger.Level.WARNING, "the callback for task " + Limits.quote(message.taskId()) + " failed", thrown);
        return verdict.never() ? failure(422, verdict.text(), Map.of("Delayd-Retry", "never")) : failure(500, verdict.text(), Map.of());
    }

    private static Reply failure(int status, String text, Map<String, String> verdict) {
        var headers = new HashMap<>(verdict);
        headers.put("Content-Type", "text/plain; charset=utf-8");
        return new Reply(status, Map.copyOf(headers), text);
    }

    private static Message messageOf(Function<String, String> headers, byte[] payload) {
        // These two only inform, so a bad one fails nothing.
        String attempt = header(headers, "Delayd-Attempt");
        Instant dueAt;
        try {
            dueAt = Instant.parse(header(headers, "Delayd-Due-At"));
        } catch (DateTimeParseException e) {
            dueAt = null;
        }
        return new Message(header(headers, "Webhook-Id"), payload, header(headers, "Content-Type"),
                header(headers, "Delayd-Queue"), header(headers, "Delayd-Task-Id"),
                attempt.matches("[0-9]{1,9}") ? Integer.parseInt(attempt) : 0, dueAt, header(headers, "Traceparent"));
    }

    /** Tries lower case too, which is how some frameworks fill a plain map. */
    private static String header(Function<String, String> headers, String name) {
        String value = headers.apply(name);
        return value != null ? value : Objects.toString(headers.apply(name.toLowerCase(Locale.ROOT)), "");
    }

    /** Says whose callbacks an inbox accepts. Call either {@link #secrets} or {@link #unsigned}. */
    public static final class Builder {
        private final Transactions transactions;
        private List<String> secrets = List.of();
        private boolean unsigned;
        private String consumer = "";
        private int isolation = Transactions.DEFAULT_ISOLATION;

        Builder(Transactions transactions) {
            this.transactions = transactions;
        }

        /** Sets the queue's "whsec_" signing secrets. A signature by any one is enough, which allows a rotation. */
        public Builder secrets(String... secrets) {
            this.secrets = Arrays.asList(Limits.required("secrets", secrets));
            return this;
        }

        /** Accepts callbacks from anyone: for a queue that has no secrets, or an inbox that only serves a {@link Worker}. */
        public Builder unsigned() {
            unsigned = true;
            return this;
        }

        /** Tells apart receivers that share a database and each get a copy of the same message. Otherwise leave it out. */
        public Builder consumer(String name) {
            if (Limits.required("consumer", name).getBytes(UTF_8).length > InboxTable.COLUMN_SIZE) {
                throw Limits.invalid("consumer", "is too long; shorten it to " + InboxTable.COLUMN_SIZE + " bytes or fewer");
            }
            consumer = name;
            return this;
        }

        /** Sets the isolation of a handler's transaction, such as {@link Connection#TRANSACTION_READ_COMMITTED}. The default is the database's. */
        public Builder isolation(int level) {
            if (!List.of(Connection.TRANSACTION_READ_UNCOMMITTED, Connection.TRANSACTION_READ_COMMITTED,
                    Connection.TRANSACTION_REPEATABLE_READ, Connection.TRANSACTION_SERIALIZABLE).contains(level)) {
                throw Limits.invalid("isolation", level + " is no level; give one such as Connection.TRANSACTION_READ_COMMITTED");
            }
            isolation = level;
            return this;
        }

        /** Returns the inbox. It does not touch the database yet. */
        public Inbox build() {
            if (unsigned != secrets.isEmpty()) {
                throw Limits.invalid("secrets", "call either secrets(), with the queue's signing secrets, or unsigned()");
            }
            return new Inbox(new InboxTable(transactions, isolation, consumer), unsigned ? null : new Signatures(secrets));
        }
    }
}
