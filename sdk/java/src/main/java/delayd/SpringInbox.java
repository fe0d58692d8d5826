package delayd;

import javax.sql.DataSource;
import org.springframework.transaction.PlatformTransactionManager;

/**
 * Makes an {@link Inbox} whose transactions are Spring's. A handler's JdbcTemplate, {@link SpringOutbox}
 * and {@code @Transactional} beans then commit with the key. It needs spring-jdbc.
 */
public final class SpringInbox {
    private SpringInbox() {}

    /** Takes the database that has the {@code delayd_inbox} table, and its transaction manager. */
    public static Inbox.Builder builder(DataSource database, PlatformTransactionManager transactions) {
        return new Inbox.Builder(new SpringTransactions(SpringTransactions.unwrap(database), Limits.required("transactions", transactions)));
    }
}
