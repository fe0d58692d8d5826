package delayd;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.function.BooleanSupplier;

/** Runs handlers on batches, so that each failure ends up on the message that caused it. */
final class Batches {
    /** The failure of a message for which no time was left. It is not the message's own, so a reply leaves the message out. */
    static final Throwable OUT_OF_TIME = new Exception("the batch ran out of time");
    /** For a worker, which interrupts a call that takes too long. */
    static final BooleanSupplier NEVER_LATE = () -> false;

    private Batches() {}

    /** Applies some messages, all or none. */
    interface Part {
        /** Calls begun before the user's code runs. A failure before that cannot be a message's fault. */
        void apply(List<Message> messages, Runnable begun) throws Exception;
    }

    /** Returns a handler that takes the messages one after another. Once it is late, it starts none but the first. */
    static MessageBatchHandler oneByOne(MessageHandler handler, BooleanSupplier late) {
        Limits.required("handler", handler);
        Part one = (messages, begun) -> handler.handle(messages.get(0));
        return messages -> {
            var failures = new HashMap<String, Throwable>();
            bisect(messages.subList(0, 1), one, late, failures);
            messages.stream().skip(1).forEach(message -> bisectUnlessLate(List.of(message), one, late, failures));
            return failures;
        };
    }

    /** Returns a handler that takes all the messages together and, if that fails, each half in the same way, until it is late. */
    static MessageBatchHandler bisecting(Part part, BooleanSupplier late) {
        return messages -> {
            var failures = new HashMap<String, Throwable>();
            bisect(messages, part, late, failures);
            return failures;
        };
    }

    static Map<String, Throwable> allFail(List<Message> messages, Throwable thrown) {
        var failures = new HashMap<String, Throwable>();
        messages.forEach(message -> failures.put(message.key(), thrown));
        return failures;
    }

    private static void bisectUnlessLate(List<Message> messages, Part part, BooleanSupplier late, Map<String, Throwable> failures) {
        if (late.getAsBoolean()) {
            failures.putAll(allFail(messages, OUT_OF_TIME));
        } else {
            bisect(messages, part, late, failures);
        }
    }

    private static void bisect(List<Message> messages, Part part, BooleanSupplier late, Map<String, Throwable> failures) {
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
                bisectUnlessLate(messages.subList(0, half), part, late, failures);
                bisectUnlessLate(messages.subList(half, messages.size()), part, late, failures);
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
