package delayd;

import java.sql.Connection;

/** Runs work in a new transaction, which commits if the work returns and rolls back if it throws anything. */
interface Transactions {
    /** The isolation level that leaves the connection's own. Spring has the same number for it. */
    int DEFAULT_ISOLATION = -1;

    <T> T run(int isolation, Work<T> work) throws Exception;

    interface Work<T> {
        T in(Connection transaction) throws Exception;
    }
}
