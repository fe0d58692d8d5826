package delayd;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.time.Duration;
import java.util.List;

/** One attempt at a task, as delayd hands it to a worker. */
record Lease(Message message, String receipt, Duration length) {
    static Lease of(JsonNode lease) {
        return new Lease(Wire.message(lease.path("task")), lease.path("receipt").asText(), Wire.duration(lease.path("timeout")));
    }

    /** Names some tasks of one queue for the log. */
    static String names(List<Lease> leases) {
        Message first = leases.get(0).message;
        return "task " + first.taskId() + (leases.size() > 1 ? " and " + (leases.size() - 1) + " more" : "") + " of queue " + first.queue();
    }

    /** Begins an ack. With nothing more, it says that the attempt has succeeded. */
    ObjectNode ack() {
        return Wire.object().put("id", message.taskId()).put("receipt", receipt);
    }
}
