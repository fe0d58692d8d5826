package delayd;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import delayd.DelaydException.Reason;
import java.net.URI;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;

/** Sends every request to one node until that fails, and then to the next. */
final class Nodes {
    /** From delayd, or from a proxy before it. 499 is a call that a stopping node cancelled. */
    private static final Set<Integer> PASSING_STATUSES = Set.of(408, 429, 499, 502, 503, 504);
    /** HttpClient.sendAsync would hand each reply over on the common pool, which the application may have filled. */
    private static final ExecutorService SENDERS = Executors.newCachedThreadPool(new Daemons("delayd-call"));

    private final Connections connections;
    private final List<String> urls;
    private final String token;
    private final AtomicInteger current;

    Nodes(Connections connections, List<String> urls, String token) {
        this.connections = connections;
        this.urls = urls;
        this.token = token;
        current = new AtomicInteger(ThreadLocalRandom.current().nextInt(urls.size())); // it only spreads the load
    }

    /** Returns the same nodes, with connections and a choice among them of its own. */
    Nodes copy() {
        return new Nodes(connections.another(), urls, token);
    }

    /** Names the present choice of node, for {@link #leave}. */
    int turn() {
        return current.get();
    }

    /** Moves on to the next node. Calls that leave together move on by one node, not by one each. */
    boolean leave(int turn) {
        return current.compareAndSet(turn, turn + 1);
    }

    /** Leaves a node that has failed, and gives up the connections too, since its address may also lead to other nodes. */
    void abandon(int turn) {
        if (leave(turn)) {
            connections.renew();
        }
    }

    /** Makes one try of a call on a path under /v1/queues/. The body may be null. */
    JsonNode send(String method, String path, String body, Duration patience) {
        int turn = turn();
        String url = urls.get(Math.floorMod(turn, urls.size()));
        try {
            return read(url, exchange(url, request(method, URI.create(url + "/v1/queues/" + path), body), patience));
        } catch (DelaydException e) {
            if (e.isPassing()) {
                abandon(turn);
            }
            throw e;
        } catch (InterruptedException e) {
            throw Retry.interrupted(e);
        }
    }

    private HttpRequest request(String method, URI uri, String body) {
        byte[] bytes = body == null ? new byte[0] : body.getBytes(UTF_8);
        if (bytes.length > Limits.MAX_REQUEST) { // delayd would hang up on it, which looks like an outage
            throw Limits.invalid("request", "is " + bytes.length + " bytes with its payloads in base64, over the limit of 4 MiB; send smaller batches");
        }
        var request = HttpRequest.newBuilder(uri).header("Content-Type", "application/json")
                .method(method, HttpRequest.BodyPublishers.ofByteArray(bytes));
        if (!token.isEmpty()) {
            request.header("Authorization", "Bearer " + token);
        }
        return request.build();
    }

    /** The request's own timeout would end with the headers, and miss a node that freezes in the body. */
    private HttpResponse<byte[]> exchange(String url, HttpRequest request, Duration patience) throws InterruptedException {
        var pending = SENDERS.submit(() -> connections.send(request));
        try {
            return pending.get(patience.toNanos(), TimeUnit.NANOSECONDS);
        } catch (TimeoutException e) {
            throw new DelaydException(Reason.UNAVAILABLE, url + " did not answer within " + patience.toMillis() + " ms", e);
        } catch (ExecutionException e) {
            throw new DelaydException(Reason.UNAVAILABLE, url + " gave no HTTP reply: " + Limits.printable(e.getCause().toString()), e.getCause());
        } finally {
            pending.cancel(true); // hangs up, so that delayd does not start a change whose caller has gone
        }
    }

    private static JsonNode read(String url, HttpResponse<byte[]> response) {
        JsonNode reply = Wire.parse(response.body());
        int status = response.statusCode();
        if (status == 200 && reply.isObject()) {
            return reply;
        }
        boolean passing = PASSING_STATUSES.contains(status);
        for (JsonNode detail : reply.path("details")) {
            if (detail.path("domain").asText().equals("delayd")) {
                var refusal = Wire.error(detail.path("reason").asText(), reply);
                throw passing ? new DelaydException(Reason.UNAVAILABLE, url + " answered " + refusal.getMessage(), null) : refusal;
            }
        }
        throw new DelaydException(passing ? Reason.UNAVAILABLE : Reason.UNKNOWN, url + " answered HTTP " + status + " "
                + Limits.quote(new String(response.body(), UTF_8)) + ", which is not delayd's reply; check that it is a node's HTTP address", null);
    }
}
