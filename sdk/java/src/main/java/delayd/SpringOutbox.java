package delayd;

import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import javax.sql.DataSource;
import org.springframework.jdbc.core.ConnectionCallback;
import org.springframework.jdbc.core.JdbcTemplate;

/**
 * The {@link Outbox} in Spring's current transaction, as begun by {@code @Transactional}. It needs spring-jdbc.
 *
 * <p>A call outside a transaction on its DataSource, or in its afterCommit hook, throws {@link IllegalStateException}.
 * A failure of the database is Spring's unchecked DataAccessException, so it rolls the transaction back.
 * One instance serves every thread.
 */
public final class SpringOutbox {
    private final JdbcTemplate jdbc;

    /** Takes the DataSource that the transaction manager has. */
    public SpringOutbox(DataSource database) {
        jdbc = new JdbcTemplate(SpringTransactions.unwrap(database));
    }

    /** As {@link Outbox#schedule}. */
    public void schedule(String queue, TaskSpec task) {
        join(transaction -> Outbox.schedule(transaction, queue, task));
    }

    /** As {@link Outbox#replace}. */
    public void replace(String queue, TaskSpec task) {
        join(transaction -> Outbox.replace(transaction, queue, task));
    }

    /** Moves a waiting task to the delay after this call. */
    public void reschedule(String queue, String id, Duration delay) {
        join(transaction -> Outbox.reschedule(transaction, queue, id, delay));
    }

    /** Moves a waiting task to a time. */
    public void reschedule(String queue, String id, Instant dueAt) {
        join(transaction -> Outbox.reschedule(transaction, queue, id, dueAt));
    }

    /** As {@link Outbox#cancel}. */
    public void cancel(String queue, String id) {
        join(transaction -> Outbox.cancel(transaction, queue, id));
    }

    private interface Write {
        void to(Connection transaction) throws SQLException;
    }

    private void join(Write write) {
        if (!SpringTransactions.isActiveOn(jdbc.getDataSource())) {
            throw new IllegalStateException("no Spring transaction is active on the outbox's DataSource; call this from a"
                    + " @Transactional method, reached through its bean, whose transaction manager has the same DataSource");
        }
        if (SpringTransactions.hasCommitted()) {
            throw new IllegalStateException("the transaction has already committed, so a row written in its afterCommit hook could be lost;"
                    + " call this inside the transaction, or in a new one with Propagation.REQUIRES_NEW");
        }
        jdbc.execute((ConnectionCallback<Void>) transaction -> {
            write.to(transaction);
            SpringTransactions.commitIfAfterCompletion(transaction);
            return null;
        });
    }
}
