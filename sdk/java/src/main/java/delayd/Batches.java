package delayd;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;

/** Runs handlers on batches, so that each failure ends up on the message that caused it. */
final class Batches {
    private Batches() {}

    /** Applies some messages, all or none. */
    interface Part {
        /** Calls begun before the user's code runs. A failure before that cannot be a message's fault. */
        void apply(List<Message> messages, Runnable begun) throws Exception;
    }

    /** Returns a handler that takes the messages one after another. */
    static MessageBatchHandler oneByOne(MessageHandler handler) {
        Limits.required("handler", handler);
        Part one = (messages, begun) -> handler.handle(messages.get(0));
        return messages -> {
            var failures = new HashMap<String, Throwable>();
            messages.forEach(message -> bisect(List.of(message), one, failures));
            return failures;
        };
    }

    /** Returns a handler that takes all the messages together and, if that fails, each half in the same way. */
    static MessageBatchHandler bisecting(Part part) {
        return messages -> {
            var failures = new HashMap<String, Throwable>();
            bisect(messages, part, failures);
            return failures;
        };
    }

    static Map<String, Throwable> allFail(List<Message> messages, Throwable thrown) {
        var failures = new HashMap<String, Throwable>();
        messages.forEach(message -> failures.put(message.key(), thrown));
        return failures;
    }

    private static void bisect(List<Message> messages, Part part, Map<String, Throwable> failures) {
        boolean[] begun = {false};
        try {
            if (Thread.interrupted()) {
                throw new InterruptedException();
            }
            part.apply(messages, () -> begun[0] = true);
        } catch (Throwable thrown) { // an Error too, such as the stack overflow of one deep payload
            if (wasInterrupted(thrown)) {
                Thread.currentThread().interrupt(); // so that no further part starts
            }
            if (begun[0] && messages.size() > 1) {
                int half = messages.size() / 2;
                bisect(messages.subList(0, half), part, failures);
                bisect(messages.subList(half, messages.size()), part, failures);
            } else {
                failures.putAll(allFail(messages, thrown));
            }
        }
    }

    /** Handlers often wrap an interrupt. One under an ExecutionException was another thread's. */
    private static boolean wasInterrupted(Throwable thrown) {
        return Verdict.causes(thrown).takeWhile(cause -> !(cause instanceof ExecutionException)).anyMatch(InterruptedException.class::isInstance);
    }
}
