package delayd;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import delayd.DelaydException.Reason;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

/** Makes single and batch calls, with their retries. */
record Calls(Nodes nodes, Duration timeout, Duration patience) {
    /** One item of a batch, as it is sent so long after the first try. */
    interface Item {
        JsonNode after(Duration elapsed);
    }

    JsonNode single(String method, String path, String body) {
        return Retry.within(timeout, patience, (elapsed, wait) -> nodes.send(method, path, body, wait));
    }

    /**
     * Sends the items as a field of the request, and again those that meet an outage. It throws if no
     * item got an answer; otherwise each has its own result, so that none that was applied goes unreported.
     */
    List<Result<JsonNode>> batch(String path, ObjectNode request, String field, List<Item> items) {
        if (items.size() > Limits.MAX_BATCH) {
            throw Limits.invalid(field, "has " + items.size() + " items; send batches of " + Limits.MAX_BATCH + " or fewer");
        }
        List<Result<JsonNode>> results = new ArrayList<>(Collections.nCopies(items.size(), null));
        if (items.isEmpty()) {
            return results;
        }
        try {
            return Retry.within(timeout, patience, (elapsed, wait) -> {
                int[] open = IntStream.range(0, items.size()).filter(i -> results.get(i) == null).toArray();
                var answers = tryBatch(path, request, field, IntStream.of(open).mapToObj(i -> items.get(i).after(elapsed)).toList(), wait);
                DelaydException outage = null;
                for (int i = 0; i < open.length; i++) {
                    if (answers.get(i).metOutage()) {
                        outage = answers.get(i).error().orElseThrow();
                    } else {
                        results.set(open[i], answers.get(i));
                    }
                }
                if (outage != null) {
                    throw outage;
                }
                return results;
            });
        } catch (DelaydException e) {
            if (Collections.frequency(results, null) == results.size()) {
                throw e;
            }
            results.replaceAll(result -> result != null ? result : new Result<>(null, e));
            return results;
        }
    }

    /** Makes one try of a batch, and returns an answer for each item. */
    List<Result<JsonNode>> tryBatch(String path, ObjectNode request, String field, List<JsonNode> items, Duration wait) {
        request.putArray(field).addAll(items);
        int turn = nodes.turn();
        var answers = new ArrayList<Result<JsonNode>>();
        nodes.send("POST", path, request.toString(), wait).path("results").forEach(answer -> answers.add(Wire.result(answer)));
        if (answers.size() != items.size()) {
            throw new DelaydException(Reason.UNKNOWN, "the server sent " + answers.size() + " results for " + items.size() + " items", null);
        }
        if (answers.stream().anyMatch(Result::metOutage)) {
            nodes.abandon(turn); // it may be this node alone that cannot reach the store
        }
        return answers;
    }
}
