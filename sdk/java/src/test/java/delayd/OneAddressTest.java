package delayd;

import static org.junit.jupiter.api.Assertions.assertEquals;

import delayd.DelaydException.Reason;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Reaches the nodes as through a Kubernetes Service, which picks a node for each connection and leaves open ones alone. */
class OneAddressTest extends OnServers {
    /** More than the tries of one call. */
    private static final int POOLED = 8;

    private final ExecutorService threads = Executors.newCachedThreadPool();
    private volatile String readyNode;
    private volatile Endpoint.Answer fault;

    @Test
    void aClientLeavesANodeThatHasLostItsStore() throws Exception {
        assertMovesOff((request, body) -> Endpoint.reply(503, "{\"code\": 14, \"details\": [{\"domain\": \"delayd\", \"reason\": \"STORE_UNAVAILABLE\"}]}"));
    }

    @Test
    void aClientLeavesANodeWhoseItemsMeetAnOutage() throws Exception {
        assertMovesOff((request, body) -> Endpoint.reply(200, "{\"results\": [{\"error\": {\"reason\": \"STORE_UNAVAILABLE\"}}]}"));
    }

    @Test
    void aClientLeavesAFrozenNodeWithAllItsConnections() throws Exception {
        assertMovesOff((request, body) -> {
            new CountDownLatch(1).await();
            return null;
        });
    }

    @Test
    void aLongOutageDoesNotPileUpPools() throws Exception {
        Set<Integer> connections = ConcurrentHashMap.newKeySet();
        var proxy = closeLater(new Endpoint((request, body) -> {
            connections.add(request.getRemoteAddress().getPort());
            return Endpoint.reply(502, "no node is ready");
        }));
        assertFails(Reason.UNAVAILABLE, () -> DelaydClient.builder(proxy.url()).timeout(Duration.ofSeconds(3)).build().get(queue, "a"));
        assertEquals(1, connections.size());
    }

    private void assertMovesOff(Endpoint.Answer failing) throws Exception {
        var together = new CountDownLatch(POOLED);
        readyNode = closeLater(new Endpoint((request, body) -> {
            together.countDown();
            together.await();
            return fault != null ? fault.to(request, body) : Endpoint.reply(200, "{}");
        })).url();
        DelaydClient client = DelaydClient.builder(balancer()).token(TOKEN).build();
        Stream.generate(() -> CompletableFuture.runAsync(() -> client.get(queue, "a"), threads)).limit(POOLED).toList().forEach(CompletableFuture::join);

        fault = failing;
        readyNode = nodes[0];
        client.schedule(queue, TaskSpec.of("a", HOUR));
        assertEquals(Task.State.SCHEDULED, delayd.get(queue, "a").state());
    }

    private String balancer() throws IOException {
        var listener = closeLater(new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1")));
        Set<Socket> open = ConcurrentHashMap.newKeySet();
        closeLater(() -> {
            threads.shutdown();
            for (Socket socket : open) {
                socket.close();
            }
        });
        threads.submit(() -> {
            while (true) {
                Socket caller = listener.accept();
                Socket node = new Socket(listener.getInetAddress(), URI.create(readyNode).getPort());
                open.addAll(Set.of(caller, node));
                threads.submit(() -> pipe(caller, node));
                threads.submit(() -> pipe(node, caller));
            }
        });
        return "http://127.0.0.1:" + listener.getLocalPort();
    }

    private static long pipe(Socket from, Socket to) throws IOException {
        try (to) {
            return from.getInputStream().transferTo(to.getOutputStream());
        }
    }
}
