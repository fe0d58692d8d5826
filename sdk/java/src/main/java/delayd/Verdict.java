package delayd;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * What a handler's exception means. A snooze or a never counts among the causes too, since frameworks wrap exceptions.
 *
 * @param snooze null unless the handler snoozed
 * @param text for the task's history
 */
record Verdict(SnoozeException snooze, boolean never, String text) {
    private static final int MAX_CAUSES = 32; // a chain can be a circle
    private static final int MAX_TEXT = 256; // delayd keeps no more, and 1,000 of them must fit in one reply

    static Verdict of(Throwable thrown) {
        Throwable decisive = causes(thrown).filter(cause -> cause instanceof SnoozeException || cause instanceof NeverException)
                .findFirst().orElse(null);
        String text = decisive == null ? thrown.toString() : Objects.toString(decisive.getMessage(), "never");
        return new Verdict(decisive instanceof SnoozeException snooze ? snooze : null, decisive instanceof NeverException, Limits.shorten(text, MAX_TEXT));
    }

    /** Returns an exception and its causes. */
    static Stream<Throwable> causes(Throwable thrown) {
        return Stream.iterate(thrown, Objects::nonNull, Throwable::getCause).limit(MAX_CAUSES);
    }

    /** Completes an ack, or one result of a batch's reply. */
    ObjectNode addTo(ObjectNode result) {
        if (snooze != null) {
            return result.put(snooze.isDelay ? "snooze_for" : "snooze_until", snooze.when);
        }
        return result.put("error", text.isBlank() ? "the handler gave no reason" : text).put("never", never);
    }
}
