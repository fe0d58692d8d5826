package delayd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.function.ThrowingConsumer;

/** Holds this library to the cases that the Go packages pass too. */
class VectorsTest extends OnServers {
    @TestFactory
    Stream<DynamicTest> limits() throws Exception {
        JsonNode vectors = read("limits.json");
        assertEquals(vectors.get("max_batch").asInt(), Limits.MAX_BATCH);
        assertEquals(vectors.get("max_request").asInt(), Limits.MAX_REQUEST);
        Connection transaction = begin();
        return each(vectors, vector -> {
            if (vector.has("refused")) {
                assertInvalid(vector.get("refused").asText(), () -> schedule(transaction, vector));
                return;
            }
            schedule(transaction, vector);
            try (var select = transaction.prepareStatement("SELECT delay_ms, due_at_ms FROM delayd_outbox WHERE id = " + either("LAST_INSERT_ID()", "lastval()"));
                    var row = select.executeQuery()) {
                assertTrue(row.next());
                assertEquals(List.of(vector.path("delay_ms").asLong(), vector.path("due_at_ms").asLong()), List.of(row.getLong(1), row.getLong(2)));
            } finally {
                transaction.rollback();
            }
        });
    }

    @TestFactory
    Stream<DynamicTest> signatures() throws IOException {
        JsonNode vectors = read("signatures.json");
        var secrets = new ArrayList<String>();
        vectors.get("secrets").forEach(secret -> secrets.add(secret.asText()));
        var signatures = new Signatures(secrets);
        return each(vectors, vector -> {
            var fault = signatures.fault(vector.get("key").asText(), vector.get("timestamp").asText(), vector.get("signature").asText(),
                    Base64.getDecoder().decode(vector.get("body_base64").asText()), Instant.ofEpochSecond(vectors.get("now").asLong()));
            assertEquals(vector.get("verified").asBoolean(), fault.isEmpty(), fault.toString());
        });
    }

    private static void schedule(Connection transaction, JsonNode vector) throws SQLException {
        String id = vector.path("id").asText("a");
        TaskSpec task = vector.has("due_at")
                ? TaskSpec.of(id, Instant.parse(vector.get("due_at").asText()))
                : TaskSpec.of(id, Duration.ofNanos(vector.path("delay_ns").asLong()));
        if (vector.has("content_type")) {
            task = task.withContentType(vector.get("content_type").asText());
        }
        Outbox.schedule(transaction, vector.path("queue").asText("q"), task.withPayload(new byte[vector.path("payload_bytes").asInt()]));
    }

    private static JsonNode read(String file) throws IOException {
        return new ObjectMapper().readTree(new File("../../test/vectors", file));
    }

    private static Stream<DynamicTest> each(JsonNode vectors, ThrowingConsumer<JsonNode> test) {
        assertFalse(vectors.get("cases").isEmpty());
        return DynamicTest.stream(vectors.get("cases").iterator(), vector -> vector.get("name").asText(), test);
    }
}
