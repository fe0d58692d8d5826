package delayd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import delayd.DelaydException.Reason;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import javax.sql.DataSource;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.dao.DataAccessException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.jdbc.datasource.TransactionAwareDataSourceProxy;
import org.springframework.transaction.annotation.AnnotationTransactionAttributeSource;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.interceptor.TransactionInterceptor;
import org.springframework.transaction.support.TransactionSynchronizationAdapter;
import org.springframework.transaction.support.TransactionSynchronizationManager;

class SpringTest extends OnServers {
    public interface Service {
        @Transactional
        void call(Runnable body);

        @Transactional(propagation = Propagation.REQUIRES_NEW)
        default void callInNew(Runnable body) {
            body.run();
        }
    }

    private SpringOutbox outbox;
    private Service service;

    @BeforeEach
    void makeBeans() {
        outbox = new SpringOutbox(database);
        service = serviceOn(database);
    }

    @Test
    void theOutboxCommitsAndRollsBackWithTheOrder() {
        service.call(() -> place("kept"));
        assertThrows(ArithmeticException.class, () -> service.call(() -> {
            place("undone");
            throw new ArithmeticException();
        }));
        awaitRelay();
        assertEquals(List.of("kept"), effects());
        assertEquals(Task.State.SCHEDULED, delayd.get(queue, "kept").state());
        assertFails(Reason.TASK_NOT_FOUND, () -> delayd.get(queue, "undone"));
    }

    @Test
    void eachCallJoinsThroughATransactionAwareProxy() {
        var proxied = new SpringOutbox(new TransactionAwareDataSourceProxy(database));
        Instant at = Instant.now().plus(HOUR).truncatedTo(ChronoUnit.SECONDS);
        service.call(() -> {
            List.of("a", "b", "c").forEach(id -> proxied.schedule(queue, TaskSpec.of(id, HOUR)));
            proxied.reschedule(queue, "a", at);
            proxied.reschedule(queue, "b", HOUR.multipliedBy(3));
            proxied.cancel(queue, "c");
            proxied.cancel(queue, "d");
            proxied.replace(queue, TaskSpec.of("d", at));
        });
        awaitRelay();
        assertEquals(at, delayd.get(queue, "a").dueAt());
        assertFalse(delayd.get(queue, "b").dueAt().isBefore(at.plus(HOUR)));
        assertEquals(Task.State.CANCELLED, delayd.get(queue, "c").state());
        assertEquals(Task.State.SCHEDULED, delayd.get(queue, "d").state());
    }

    @Test
    void theOutboxRefusesToRunOutsideItsTransaction() {
        DataSource pool = poolWithoutAutoCommit();
        var pooled = new SpringOutbox(pool);
        Runnable schedule = () -> pooled.schedule(queue, TaskSpec.of("a", HOUR));
        assertThrows(IllegalStateException.class, schedule::run);
        assertThrows(IllegalStateException.class, () -> service.call(schedule)); // a transaction, but on another DataSource
        assertThrows(IllegalStateException.class, () -> service.call(() -> {
            new JdbcTemplate(pool).execute("SELECT 1"); // Spring now holds a connection of the pool's, but will not commit it
            schedule.run();
        }));

        var afterwards = new AtomicReference<Exception>();
        service.call(() -> TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronizationAdapter() {
            @Override
            public void afterCompletion(int status) {
                afterwards.set(assertThrows(IllegalStateException.class, () -> outbox.cancel(queue, "a")));
            }
        }));
        assertNotNull(afterwards.get());
    }

    @Test
    void anAfterCommitHookGetsAnExceptionOrATask() {
        DataSource pool = poolWithoutAutoCommit();
        var pooled = new SpringOutbox(pool);
        Service bean = serviceOn(pool);
        Runnable schedule = () -> pooled.schedule(queue, TaskSpec.of("lost", HOUR));
        assertThrows(IllegalStateException.class, () -> bean.call(() -> afterCommit(schedule)));
        assertThrows(IllegalStateException.class, () -> bean.call(() -> afterCommit(() -> bean.call(schedule)))); // it joins the ended one
        bean.call(() -> {
            afterCommit(() -> bean.callInNew(() -> pooled.schedule(queue, TaskSpec.of("in-new", HOUR))));
            pooled.schedule(queue, TaskSpec.of("before", HOUR));
        });
        awaitRelay();
        List.of("in-new", "before").forEach(id -> assertEquals(Task.State.SCHEDULED, delayd.get(queue, id).state()));
    }

    @Test
    void aBeanThatAnAfterCompletionHookCallsGetsItsTask() {
        DataSource pool = poolWithoutAutoCommit();
        var pooled = new SpringOutbox(pool);
        Service bean = serviceOn(pool);
        bean.call(() -> TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronizationAdapter() {
            @Override
            public void afterCompletion(int status) {
                bean.callInNew(() -> pooled.schedule(queue, TaskSpec.of("in-new", HOUR)));
                bean.call(() -> pooled.schedule(queue, TaskSpec.of("joined", HOUR)));
            }
        }));
        awaitRelay();
        List.of("in-new", "joined").forEach(id -> assertEquals(Task.State.SCHEDULED, delayd.get(queue, id).state()));
    }

    @Test
    void theOutboxJoinsAConnectionThatIsBoundAsJpaBindsIt() throws Exception {
        Connection transaction = begin();
        DataSource pool = new DelegatingDataSource(database);
        TransactionSynchronizationManager.bindResource(pool, new ConnectionHolder(transaction));
        try {
            service.call(() -> new SpringOutbox(pool).schedule(queue, TaskSpec.of("a", HOUR)));
        } finally {
            TransactionSynchronizationManager.unbindResource(pool);
        }
        transaction.commit();
        awaitRelay();
        assertEquals(Task.State.SCHEDULED, delayd.get(queue, "a").state());
    }

    @Test
    void aFailedInsertRollsTheOrderBack() {
        assertThrows(DataAccessException.class, () -> service.call(() -> {
            write("order");
            jdbc.execute("CREATE TEMPORARY TABLE delayd_outbox (other INT)"); // hides the real one from this session
            outbox.schedule(queue, TaskSpec.of("a", HOUR));
        }));
        assertEquals(List.of(), effects());
    }

    @Test
    void aHandlersBeansCommitWithTheKey() {
        Inbox inbox = SpringInbox.builder(database, new DataSourceTransactionManager(database)).unsigned().build();
        assertEquals(500, deliver(inbox, (transaction, message) -> {
            service.call(() -> place("undone"));
            throw new IOException("checked, which Spring alone would commit");
        }));
        assertEquals(500, deliver(inbox, (transaction, message) -> assertThrows(ArithmeticException.class, () -> service.call(() -> {
            place("doomed");
            throw new ArithmeticException();
        }))));
        for (int delivery = 0; delivery < 2; delivery++) {
            assertEquals(204, deliver(inbox, (transaction, message) -> service.call(() -> place("kept"))));
        }
        awaitRelay();
        assertEquals(List.of("kept"), effects());
        assertEquals(Task.State.SCHEDULED, delayd.get(queue, "kept").state());
        assertFails(Reason.TASK_NOT_FOUND, () -> delayd.get(queue, "undone"));
    }

    @Test
    void theInboxDoesNotJoinItsCallersTransaction() {
        Inbox inbox = SpringInbox.builder(database, new DataSourceTransactionManager(database)).unsigned().build();
        assertThrows(ArithmeticException.class, () -> service.call(() -> {
            assertEquals(204, deliver(inbox, (transaction, message) -> write("done")));
            throw new ArithmeticException();
        }));
        assertEquals(List.of("done"), effects());
    }

    @Test
    void theInboxRefusesAnotherDatabasesManager() {
        Inbox inbox = SpringInbox.builder(database, new DataSourceTransactionManager(new DelegatingDataSource(database))).unsigned().build();
        assertEquals(500, deliver(inbox, (transaction, message) -> write("loose")));
        assertEquals(List.of(), effects());
    }

    /** Nothing commits a row that is written on one of its connections outside a transaction. */
    private DataSource poolWithoutAutoCommit() {
        return new DelegatingDataSource(database) {
            @Override
            public Connection getConnection() throws SQLException {
                return begin();
            }
        };
    }

    private static void afterCommit(Runnable hook) {
        TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronizationAdapter() {
            @Override
            public void afterCommit() {
                hook.run();
            }
        });
    }

    private int deliver(Inbox inbox, Inbox.Handler handler) {
        return inbox.receive(Map.of("Webhook-Id", queue)::get, null, handler).status();
    }

    private void place(String order) {
        write(order);
        outbox.schedule(queue, TaskSpec.of(order, HOUR));
    }

    private void write(String what) {
        jdbc.update("INSERT INTO effects (queue, what) VALUES (?, ?)", queue, what);
    }

    private static Service serviceOn(DataSource database) {
        var proxies = new ProxyFactory((Service) Runnable::run);
        proxies.addAdvice(new TransactionInterceptor(new DataSourceTransactionManager(database), new AnnotationTransactionAttributeSource()));
        return (Service) proxies.getProxy();
    }
}
