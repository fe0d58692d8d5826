package delayd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The lines that docs/testing.md gives for Java. */
@Timeout(180)
class DevTest {
    private Process delayd;
    private String url;

    @BeforeEach
    void start() throws Exception {
        String program = System.getenv("DELAYD_TEST_PROGRAM");
        assumeTrue(program != null, "run `make test-java`, which builds delayd");
        delayd = new ProcessBuilder(program, "dev").redirectError(ProcessBuilder.Redirect.INHERIT).start();
        url = new ObjectMapper().readTree(delayd.inputReader().readLine()).get("http").asText();
    }

    @AfterEach
    void stop() {
        if (delayd != null) {
            delayd.destroy();
        }
    }

    void advance(String by) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(url + "/v1/clock:advance"))
                .POST(HttpRequest.BodyPublishers.ofString("{\"by\": \"" + by + "\"}"));
        var reply = HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString());
        assertEquals(200, reply.statusCode(), reply.body());
    }

    @Test
    void aTimeoutFiresWhenTheClockIsAdvanced() throws Exception {
        var calls = new AtomicInteger();
        var receiver = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        receiver.createContext("/", exchange -> {
            calls.incrementAndGet();
            exchange.sendResponseHeaders(204, -1);
            exchange.close();
        });
        receiver.start();
        try {
            var client = DelaydClient.builder(url).build();
            client.putQueue("order-timeout", "{\"http\": {\"url\": \"http://127.0.0.1:" + receiver.getAddress().getPort() + "\"}}");
            client.schedule("order-timeout", TaskSpec.of("order-1001", Duration.ofMinutes(30)));
            advance("25m");
            assertEquals(0, calls.get());
            advance("5m");
            assertEquals(1, calls.get());
        } finally {
            receiver.stop(0);
        }
    }
}
