package delayd;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** An HTTP server on loopback: a receiver of callbacks, or a faulty network in front of a real node. */
final class Endpoint implements AutoCloseable {
    private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private final HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    private final ExecutorService threads = Executors.newCachedThreadPool();

    interface Answer {
        /** Returns null to hang up without a reply. */
        Inbox.Reply to(HttpExchange request, byte[] body) throws IOException, InterruptedException;
    }

    Endpoint(Answer answer) throws IOException {
        server.setExecutor(threads);
        server.createContext("/", exchange -> {
            try (exchange) {
                Inbox.Reply reply = answer.to(exchange, exchange.getRequestBody().readAllBytes());
                if (reply != null) {
                    byte[] body = reply.body().getBytes(UTF_8);
                    reply.headers().forEach(exchange.getResponseHeaders()::set);
                    exchange.sendResponseHeaders(reply.status(), body.length == 0 ? -1 : body.length);
                    exchange.getResponseBody().write(body);
                }
            } catch (InterruptedException closed) {
                Thread.currentThread().interrupt();
            }
        });
        server.start();
    }

    static Inbox.Reply forward(String node, HttpExchange request, byte[] body) throws IOException, InterruptedException {
        var reply = HTTP.send(HttpRequest.newBuilder(URI.create(node + request.getRequestURI()))
                .header("Authorization", request.getRequestHeaders().getFirst("Authorization"))
                .method(request.getRequestMethod(), HttpRequest.BodyPublishers.ofByteArray(body)).build(), HttpResponse.BodyHandlers.ofString());
        return reply(reply.statusCode(), reply.body());
    }

    static Inbox.Reply reply(int status, String body) {
        return new Inbox.Reply(status, Map.of(), body);
    }

    String url() {
        return "http://127.0.0.1:" + server.getAddress().getPort();
    }

    @Override
    public void close() {
        threads.shutdownNow();
        server.stop(0);
    }
}
