package delayd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import delayd.DelaydException.Reason;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import javax.sql.DataSource;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.function.Executable;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** Gives each test a pull queue of its own, on the two nodes and the database that `make test-java` starts. */
@Timeout(180)
abstract class OnServers {
    static final Duration PATIENCE = Duration.ofSeconds(60);
    static final Duration HOUR = Duration.ofHours(1);
    static final String SECRET = "whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXct";
    static final String TOKEN = System.getenv("DELAYD_TEST_TOKEN");
    static final String JDBC_URL = System.getenv("DELAYD_TEST_JDBC_URL");

    final String queue = "q" + UUID.randomUUID();
    private final Deque<AutoCloseable> opened = new ArrayDeque<>();
    String[] nodes;
    DelaydClient delayd;
    DataSource database;
    JdbcTemplate jdbc;

    @BeforeEach
    void connect() {
        assumeTrue(TOKEN != null, "this test needs the servers of `make test-java`");
        nodes = System.getenv("DELAYD_TEST_NODES").split(" ");
        delayd = client(nodes[0]);
        database = new DriverManagerDataSource(JDBC_URL);
        jdbc = new JdbcTemplate(database);
        jdbc.execute("CREATE TABLE IF NOT EXISTS effects (id SERIAL PRIMARY KEY, queue VARCHAR(64), what VARCHAR(128))");
        createQueue();
    }

    void createQueue() {
        delayd.putQueue(queue, "{\"pull\": {}, \"timeout\": \"1m30s\", \"retry\": {\"min_backoff\": \"1ms\"}}");
    }

    /** Makes the queue one with signed callbacks. A maxBatch of 0 means no batches. */
    void pushTo(String url, int maxBatch) {
        delayd.putQueue(queue, """
                {"http": {"url": "%s"}, "max_batch": %d, "signing_secrets": ["%s"], "timeout": "1m", "retry": {"min_backoff": "50ms"}}"""
                .formatted(url, maxBatch, SECRET));
    }

    @AfterEach
    void closeAll() throws Exception {
        while (!opened.isEmpty()) {
            opened.pop().close();
        }
    }

    <T extends AutoCloseable> T closeLater(T resource) {
        opened.push(resource);
        return resource;
    }

    static DelaydClient client(String... urls) {
        return DelaydClient.builder(urls).token(TOKEN).timeout(PATIENCE).build();
    }

    Connection begin() throws SQLException {
        Connection transaction = closeLater(database.getConnection());
        transaction.setAutoCommit(false);
        return transaction;
    }

    void effect(Connection transaction, String what) throws SQLException {
        try (var insert = transaction.prepareStatement("INSERT INTO effects (queue, what) VALUES (?, ?)")) {
            insert.setString(1, queue);
            insert.setString(2, what);
            insert.executeUpdate();
        }
    }

    List<String> effects() {
        return jdbc.queryForList("SELECT what FROM effects WHERE queue = ? ORDER BY id", String.class, queue);
    }

    /** Returns an open transaction that has recorded a key for the consumer named as the queue. */
    Connection holdKey(String key) throws SQLException {
        Connection holder = begin();
        try (var insert = holder.prepareStatement("INSERT INTO delayd_inbox VALUES (?, ?, 0)")) {
            insert.setString(1, queue);
            insert.setString(2, key);
            insert.executeUpdate();
        }
        return holder;
    }

    int statementsLike(String pattern) {
        return jdbc.queryForObject(either("SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE ?",
                "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE ?"), Integer.class, pattern);
    }

    /** Returns whichever text suits the database. */
    static String either(String onMySql, String onPostgres) {
        return JDBC_URL.startsWith("jdbc:postgresql:") ? onPostgres : onMySql;
    }

    /** Schedules the tasks t0, t1 and so on for one instant that has passed, and returns their ids. */
    List<String> scheduleDue(int tasks) {
        var ids = IntStream.range(0, tasks).mapToObj(i -> "t" + i).toList();
        Instant due = Instant.now().minusSeconds(1);
        delayd.scheduleAll(queue, ids.stream().map(id -> TaskSpec.of(id, due)).toList(), IfExists.KEEP).forEach(Result::orElseThrow);
        return ids;
    }

    void applyAllButTheFirst(Connection transaction, Message message) throws SQLException {
        effect(transaction, message.taskId());
        if (message.taskId().equals("t0")) {
            throw new NeverException("no such SKU");
        }
    }

    /** Expects a never for the first task, and for each other one attempt and one effect. */
    void assertAllButTheFirstApplied(List<String> ids) {
        assertEquals(List.of("REFUSED"), results(awaitState(ids.get(0), Task.State.DEAD)));
        List<String> others = ids.stream().skip(1).sorted().toList();
        others.forEach(id -> assertEquals(List.of("SUCCEEDED"), results(awaitState(id, Task.State.SUCCEEDED))));
        assertEquals(others, effects().stream().sorted().toList());
    }

    void awaitRelay() {
        await("the outbox to empty", () -> jdbc.queryForObject("SELECT COUNT(*) FROM delayd_outbox WHERE queue = ?", Integer.class, queue) == 0);
    }

    Task awaitState(String id, Task.State state) {
        await(id + " to be " + state, () -> delayd.get(queue, id).state() == state);
        return delayd.get(queue, id);
    }

    /** Returns how each attempt that was sent ended. */
    static List<String> results(Task task) {
        return task.history().stream().filter(event -> event.type().equals("ATTEMPT")).map(Task.Event::result)
                .filter(result -> !result.equals("RELEASED")).toList();
    }

    static void await(String what, BooleanSupplier happened) {
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        while (!happened.getAsBoolean()) {
            assertTrue(System.nanoTime() - deadline < 0, "gave up waiting for " + what);
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(20));
        }
    }

    static <T> T next(BlockingQueue<T> events) throws InterruptedException {
        T event = events.poll(PATIENCE.toSeconds(), TimeUnit.SECONDS);
        assertNotNull(event, "gave up waiting for an event");
        return event;
    }

    static DelaydException assertFails(Reason reason, Executable call) {
        var failure = assertThrows(DelaydException.class, call);
        assertEquals(reason, failure.reason(), failure.getMessage());
        return failure;
    }

    static String assertInvalid(String field, Executable call) {
        String message = assertThrows(IllegalArgumentException.class, call).getMessage();
        assertTrue(message.startsWith(field + ": "), message);
        return message;
    }
}
