package delayd;

import java.sql.Connection;
import java.sql.SQLException;
import org.springframework.transaction.TransactionSystemException;
import org.springframework.transaction.support.TransactionSynchronization;

/** Commits a connection once Spring says that it has. The other methods are empty, since Spring 4 has no defaults for them. */
record SecondCommit(Connection transaction) implements TransactionSynchronization {
    @Override
    public void afterCommit() {
        try {
            if (!transaction.getAutoCommit()) {
                transaction.commit();
            }
        } catch (SQLException failure) {
            throw new TransactionSystemException("the outbox's row could not be committed", failure);
        }
    }

    @Override
    public void suspend() {}

    @Override
    public void resume() {}

    @Override
    public void flush() {}

    @Override
    public void beforeCommit(boolean readOnly) {}

    @Override
    public void beforeCompletion() {}

    @Override
    public void afterCompletion(int status) {}
}
