package delayd;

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
    private static final int MAX_TEXT = 1000;

    static Verdict of(Throwable thrown) {
        Throwable decisive = Stream.iterate(thrown, Objects::nonNull, Throwable::getCause).limit(MAX_CAUSES)
                .filter(cause -> cause instanceof SnoozeException || cause instanceof NeverException)
                .findFirst().orElse(null);
        String text = decisive == null ? thrown.toString() : Objects.toString(decisive.getMessage(), "never");
        return new Verdict(decisive instanceof SnoozeException snooze ? snooze : null, decisive instanceof NeverException, Limits.shorten(text, MAX_TEXT));
    }
}
