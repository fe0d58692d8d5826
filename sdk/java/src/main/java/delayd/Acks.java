package delayd;

import com.fasterxml.jackson.databind.JsonNode;
import delayd.DelaydException.Reason;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * Sends a worker's acks by group commit. An ack goes at once if a sender is free. Those that
 * have to wait share the next request, up to 1,000 of them. The worker's slots bound how many wait.
 */
final class Acks {
    /** More than one, so that a request that waits for a locked row does not hold up every extension. */
    private static final int SENDERS = 4;

    private record Ack(JsonNode result, CompletableFuture<Result<JsonNode>> answer) {}

    private final Calls calls;
    private final String queue;
    private final BlockingQueue<Ack> waiting = new LinkedBlockingQueue<>();
    private final ThreadPoolExecutor senders;

    Acks(Calls calls, String queue) {
        this.calls = calls;
        this.queue = queue;
        senders = new ThreadPoolExecutor(SENDERS, SENDERS, 10, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), new Daemons("delayd-ack-" + queue));
        senders.allowCoreThreadTimeOut(true); // so there is nothing to close
    }

    /** Makes one try for up to 1,000 results, and returns an answer for each. */
    List<Result<JsonNode>> send(List<? extends JsonNode> results, Duration within) throws InterruptedException {
        List<Ack> acks = results.stream().map(result -> new Ack(result, new CompletableFuture<>())).toList();
        var answered = new CountDownLatch(acks.size());
        acks.forEach(ack -> ack.answer.thenRun(answered::countDown));
        waiting.addAll(acks);
        senders.execute(this::sendWaiting);
        if (!answered.await(within.toNanos(), TimeUnit.NANOSECONDS)) {
            fail(acks, new DelaydException(Reason.UNAVAILABLE, "no node answered within " + within.toMillis() + " ms", null));
            waiting.removeIf(ack -> ack.answer.isDone());
        }
        return acks.stream().map(ack -> ack.answer.join()).toList();
    }

    private void sendWaiting() {
        var acks = new ArrayList<Ack>();
        if (waiting.drainTo(acks, Limits.MAX_BATCH) == 0) {
            return;
        }
        try {
            var answers = calls.tryBatch(queue + "/tasks:ack", Wire.object(), "results", acks.stream().map(Ack::result).toList(), calls.patience());
            for (int i = 0; i < acks.size(); i++) {
                acks.get(i).answer.complete(answers.get(i));
            }
        } catch (DelaydException e) {
            fail(acks, e);
        }
    }

    private static void fail(List<Ack> acks, DelaydException failure) {
        acks.forEach(ack -> ack.answer.complete(new Result<>(null, failure)));
    }
}
