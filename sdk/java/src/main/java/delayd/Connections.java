package delayd;

import java.io.IOException;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import javax.net.ssl.SSLContext;

/**
 * A pool of connections that can be given up as a whole. A load balancer picks a node for each
 * connection, so a client with one address reaches another node only by connecting again.
 */
final class Connections {
    private static final long MIN_AGE_NANOS = Duration.ofSeconds(1).toNanos();

    private record Pool(HttpClient http, long createdAt, AtomicBoolean hasServed) {}

    private final SSLContext tls; // null for the JVM's
    private volatile Pool pool;

    Connections(SSLContext tls) {
        this.tls = tls;
        pool = newPool();
    }

    /** Returns an empty pool with the same settings. */
    Connections another() {
        return new Connections(tls);
    }

    HttpResponse<byte[]> send(HttpRequest request) throws IOException, InterruptedException {
        Pool used = pool;
        var response = used.http.send(request, HttpResponse.BodyHandlers.ofByteArray());
        if (response.statusCode() == 200 && !response.headers().allValues("Connection").contains("close")) {
            used.hasServed.set(true);
        }
        return response;
    }

    /**
     * Makes later requests connect again, and lets those in flight finish. JDK 17 cannot close an HttpClient, whose
     * thread lasts until it is collected. So a pool that is new or has served nothing stays, or a long outage would pile them up.
     */
    synchronized void renew() {
        if (pool.hasServed.get() && System.nanoTime() - pool.createdAt >= MIN_AGE_NANOS) {
            pool = newPool();
        }
    }

    private Pool newPool() {
        var http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1);
        return new Pool((tls == null ? http : http.sslContext(tls)).build(), System.nanoTime(), new AtomicBoolean());
    }
}
