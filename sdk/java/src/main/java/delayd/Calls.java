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

    Calls within(Duration otherTimeout) {
        return new Calls(nodes, otherTimeout, patience);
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
                var sent = request.putArray(field);
                IntStream.of(open).forEach(i -> sent.add(items.get(i).after(elapsed)));
                int turn = nodes.turn();
                DelaydException outage = settle(results, open, nodes.send("POST", path, request.toString(), wait).path("results"));
                if (outage != null) {
                    nodes.leave(turn); // it may be this node alone that cannot reach the store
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

    /** Fills in the results that are final, and returns the outage that another met, or null. */
    private static DelaydException settle(List<Result<JsonNode>> results, int[] open, JsonNode answers) {
        if (answers.size() != open.length) {
            throw new DelaydException(Reason.UNKNOWN, "the server sent " + answers.size() + " results for " + open.length + " items", null);
        }
        DelaydException outage = null;
        for (int i = 0; i < open.length; i++) {
            Result<JsonNode> result = Wire.result(answers.path(i));
            if (result.error().filter(DelaydException::isPassing).isPresent()) {
                outage = result.error().get();
            } else {
                results.set(open[i], result);
            }
        }
        return outage;
    }
}
