package delayd;

import java.sql.Connection;
import java.sql.SQLException;
import javax.sql.DataSource;

/** Transactions on plain JDBC. A connection goes back as it came, since not every pool resets it. */
record JdbcTransactions(DataSource database) implements Transactions {
    @Override
    public <T> T run(int isolation, Work<T> work) throws Exception {
        try (Connection connection = database.getConnection()) {
            boolean autoCommit = connection.getAutoCommit();
            int usual = isolation == DEFAULT_ISOLATION ? DEFAULT_ISOLATION : connection.getTransactionIsolation();
            configure(connection, false, isolation);
            T result;
            try {
                result = work.in(connection);
                connection.commit();
            } catch (Throwable failure) {
                try {
                    // In this order: turning auto-commit on would commit what a failed rollback left.
                    connection.rollback();
                    configure(connection, autoCommit, usual);
                } catch (SQLException also) {
                    failure.addSuppressed(also);
                }
                throw failure;
            }
            configure(connection, autoCommit, usual);
            return result;
        }
    }

    private static void configure(Connection connection, boolean autoCommit, int isolation) throws SQLException {
        if (isolation != DEFAULT_ISOLATION) {
            connection.setTransactionIsolation(isolation);
        }
        connection.setAutoCommit(autoCommit);
    }
}
