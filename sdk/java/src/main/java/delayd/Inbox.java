package delayd;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import javax.sql.DataSource;

/**
 * Gives each of delayd's callbacks one effect, however often it arrives. It verifies the signature,
 * then records the callback's key in the same transaction as the handler's writes.
 *
 * <p>It needs the table {@code delayd_inbox}, on MySQL or MariaDB. One instance serves every thread.
 */
public final class Inbox {
    /** How many bytes of a request to read, as with {@code readNBytes}: one more than any callback has, so that a longer body is refused. */
    public static final int READ_LIMIT = Limits.MAX_REQUEST + 1;

    private final InboxTable table;
    private final Signatures signatures; // null if unsigned
    private final Duration batchTimeout;

    private Inbox(InboxTable table, Signatures signatures, Duration batchTimeout) {
        this.table = table;
        this.signatures = signatures;
        this.batchTimeout = batchTimeout;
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

    /** Applies several messages in the one transaction that holds all their keys. */
    @FunctionalInterface
    public interface BatchHandler {
        /**
         * Is as {@link Handler#handle}, for one or more messages whose keys are new. On an exception nothing is kept,
         * and it runs again on each half, until the exception is that of a single message. So it must change nothing outside the transaction.
         */
        void handle(Connection transaction, List<Message> messages) throws Exception;
    }

    /**
     * The answer to a callback. Send all three parts: a snooze and a never are in the headers.
     *
     * @param body why it failed, which delayd keeps in the task's history, or the results of a batch
     */
    public record Reply(int status, Map<String, String> headers, String body) {}

    /**
     * Takes an HTTP callback. The reply is 204 once the message has taken effect, now or before.
     * Each message of a batch has a transaction of its own, and the reply is 200 with a result for each that had its turn.
     *
     * @param headers gives a request header by name, or null, as {@code request::getHeader} does
     * @param body the request's bytes, unparsed; null counts as empty
     */
    public Reply receive(Function<String, String> headers, byte[] body, Handler handler) {
        return verifyOnly(headers, body, once(handler));
    }

    /** Is {@link #receive} with one transaction for a whole batch. A callback with a single task is a batch of one. */
    public Reply receiveBatch(Function<String, String> headers, byte[] body, BatchHandler handler) {
        return answer(headers, body, onceBatch(handler, startClock()));
    }

    /**
     * Is {@link #receive} without the transaction, so the handler sees every duplicate. It is for an
     * effect outside the database that is safe to repeat, such as a call that passes on the message's key.
     */
    public Reply verifyOnly(Function<String, String> headers, byte[] body, MessageHandler handler) {
        return answer(headers, body, Batches.oneByOne(handler, startClock()));
    }

    /** Returns a handler for a {@link Worker}, with which each task has its effect once. It verifies no signature. */
    public MessageHandler once(Handler handler) {
        Limits.required("handler", handler);
        return message -> table.once(List.of(message), (transaction, fresh) -> handler.handle(transaction, message));
    }

    /** Is {@link #once} for {@link Worker.Builder#startBatch}, with one transaction for a whole batch. */
    public MessageBatchHandler onceBatch(BatchHandler handler) {
        return onceBatch(handler, Batches.NEVER_LATE);
    }

    private MessageBatchHandler onceBatch(BatchHandler handler, BooleanSupplier late) {
        Limits.required("handler", handler);
        return Batches.bisecting((messages, begun) -> table.once(messages, (transaction, fresh) -> {
            begun.run();
            handler.handle(transaction, fresh);
        }), late);
    }

    /**
     * Forgets this consumer's keys that are older than the age, and returns how many. A callback whose
     * key is forgotten takes effect again, so keep keys for as long as a task could be retried or replayed.
     */
    public long prune(Duration age) throws SQLException {
        return table.prune(Instant.now().minus(Limits.positive("age", age)));
    }

    /** Returns whether batchTimeout has passed since this call. A callback cannot see that delayd has hung up. */
    private BooleanSupplier startClock() {
        long start = System.nanoTime();
        return () -> Duration.ofNanos(System.nanoTime() - start).compareTo(batchTimeout) >= 0;
    }

    private Reply answer(Function<String, String> headers, byte[] body, MessageBatchHandler handler) {
        return new Callback(headers, body == null ? new byte[0] : body).answer(signatures, handler);
    }

    /** Says whose callbacks an inbox accepts. Call either {@link #secrets} or {@link #unsigned}. */
    public static final class Builder {
        private final Transactions transactions;
        private List<String> secrets = List.of();
        private boolean unsigned;
        private String consumer = "";
        private int isolation = Transactions.DEFAULT_ISOLATION;
        private Duration batchTimeout = Duration.ofSeconds(5);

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

        /**
         * Sets how long a callback goes on starting further parts of its batch. delayd sends the rest again, at no cost to their retries.
         * Keep it well below the queue's timeout. The default is 5 seconds, half of that setting's default.
         */
        public Builder batchTimeout(Duration timeout) {
            batchTimeout = Limits.positive("batchTimeout", timeout);
            return this;
        }

        /** Returns the inbox. It does not touch the database yet. */
        public Inbox build() {
            if (unsigned != secrets.isEmpty()) {
                throw Limits.invalid("secrets", "call either secrets(), with the queue's signing secrets, or unsigned()");
            }
            return new Inbox(new InboxTable(transactions, isolation, consumer), unsigned ? null : new Signatures(secrets), batchTimeout);
        }
    }
}
