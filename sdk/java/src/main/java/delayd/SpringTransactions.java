package delayd;

import java.sql.Connection;
import java.util.Set;
import javax.sql.DataSource;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.DataSourceUtils;
import org.springframework.jdbc.datasource.TransactionAwareDataSourceProxy;
import org.springframework.transaction.IllegalTransactionStateException;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.DefaultTransactionDefinition;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Transactions of Spring's, which JdbcTemplate, mappers and the like join. */
record SpringTransactions(DataSource database, PlatformTransactionManager manager) implements Transactions {
    /** Hidden frames are those of a hook that is a lambda. */
    private static final StackWalker STACK = StackWalker.getInstance(Set.of(StackWalker.Option.RETAIN_CLASS_REFERENCE, StackWalker.Option.SHOW_HIDDEN_FRAMES));

    /** Returns the DataSource under which a transaction manager files its connection. */
    static DataSource unwrap(DataSource database) {
        return Limits.required("database", database) instanceof TransactionAwareDataSourceProxy proxy ? proxy.getTargetDataSource() : database;
    }

    static boolean isActiveOn(DataSource database) {
        // In afterCompletion the ended transaction still counts as active, but its synchronization does not.
        return TransactionSynchronizationManager.isActualTransactionActive()
                && TransactionSynchronizationManager.isSynchronizationActive()
                && TransactionSynchronizationManager.getResource(database) instanceof ConnectionHolder held
                // JPA's and Hibernate's managers leave this unset. A JdbcTemplate sets it on a connection
                // that it only keeps for the length of another DataSource's transaction, and never commits.
                && (!held.isSynchronizedWithTransaction() || hasJdbcTransaction(database));
    }

    /**
     * Reports whether the caller is in an afterCommit hook of the active transaction. Spring still calls that one active,
     * and nothing but the stack shows that it has ended. A new transaction inside the hook begins with no hooks.
     */
    static boolean hasCommitted() {
        var hooks = TransactionSynchronizationManager.getSynchronizations();
        return !hooks.isEmpty() && STACK.walk(frames -> frames.anyMatch(frame ->
                hooks.stream().anyMatch(frame.getDeclaringClass()::isInstance) && frame.getMethodName().equals("afterCommit")));
    }

    /**
     * Sees to it that what has been written is committed, if the caller is in an afterCompletion hook, as an
     * {@code @TransactionalEventListener} is. A transaction that begins there may only have joined the one that has ended, and Spring
     * would not commit that again. It looks just like a new one, for which a second commit does nothing.
     */
    static void commitIfAfterCompletion(Connection transaction) {
        if (STACK.walk(frames -> frames.noneMatch(frame -> frame.getMethodName().equals("invokeAfterCompletion")))) {
            return;
        }
        TransactionSynchronizationManager.registerSynchronization(new SecondCommit(transaction));
    }

    private static boolean hasJdbcTransaction(DataSource database) {
        var manager = new DataSourceTransactionManager(database);
        try {
            manager.getTransaction(new DefaultTransactionDefinition(TransactionDefinition.PROPAGATION_MANDATORY)); // it only joins, so there is nothing to end
            return true;
        } catch (IllegalTransactionStateException none) {
            return false;
        }
    }

    @Override
    public <T> T run(int isolation, Work<T> work) throws Exception {
        // Never the caller's transaction: that could roll back after delayd has been told "done".
        var definition = new DefaultTransactionDefinition(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
        definition.setIsolationLevel(isolation);
        var status = manager.getTransaction(definition);
        T result;
        try {
            result = join(work);
        } catch (Throwable failure) {
            try {
                manager.rollback(status);
            } catch (RuntimeException also) {
                failure.addSuppressed(also);
            }
            throw failure;
        }
        manager.commit(status);
        return result;
    }

    private <T> T join(Work<T> work) throws Exception {
        if (!isActiveOn(database)) {
            throw new IllegalStateException("the transaction manager does not manage the inbox's DataSource; give SpringInbox the two that belong together");
        }
        Connection transaction = DataSourceUtils.getConnection(database);
        try {
            return work.in(transaction);
        } finally {
            DataSourceUtils.releaseConnection(transaction, database);
        }
    }
}
