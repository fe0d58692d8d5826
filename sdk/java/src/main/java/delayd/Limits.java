package delayd;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.time.Instant;
import java.util.Locale;
import java.util.regex.Pattern;

/**
 * Refuses at the call what delayd would refuse later, when an outbox row has been committed and
 * nobody is listening. test/vectors/limits.json holds these checks and the server's together.
 */
final class Limits {
    static final int MAX_PAYLOAD = 256 << 10;
    static final int MAX_REQUEST = 4 << 20;
    static final int MAX_BATCH = 1000;
    private static final int MAX_CONTENT_TYPE = 128;
    private static final Duration MAX_DELAY = Duration.ofDays(3653);
    private static final Instant EARLIEST = Instant.parse("2000-01-01T00:00:00Z");

    private static final String TOKEN = "[\\w!#$%&'*+.^`{|}~-]+";
    private static final String QUOTED = "\"(?:[^\"\\\\\\p{Cc}]|\\\\\\P{Cc})*\"";
    private static final Pattern PARAMETER = Pattern.compile(" *; *(" + TOKEN + ") *= *(?:" + TOKEN + "|" + QUOTED + ")");
    private static final Pattern MEDIA_TYPE = Pattern.compile(" *" + TOKEN + "/" + TOKEN + "(?:" + PARAMETER + ")* *;? *");

    private Limits() {}

    static String queue(String name) {
        return name("queue", name, 64, "._-");
    }

    static String id(String id) {
        return id("id", id);
    }

    static String id(String field, String id) {
        return name(field, id, 128, "._-:");
    }

    private static String name(String field, String name, int most, String marks) {
        if (required(field, name).isEmpty()) {
            throw invalid(field, "is required");
        }
        if (name.length() > most) {
            throw invalid(field, "is " + name.length() + " characters long; shorten it to " + most + " or fewer");
        }
        for (int i = 0; i < name.length(); i++) {
            char c = name.charAt(i);
            boolean plain = c < 128 && Character.isLetterOrDigit(c);
            if (!plain && (i == 0 || marks.indexOf(c) < 0)) {
                throw invalid(field, quote(name) + " cannot have " + quote(Character.toString(name.codePointAt(i)))
                        + " there; use A-Z a-z 0-9 " + String.join(" ", marks.split("")) + ", starting with a letter or digit");
            }
        }
        return name;
    }

    static Duration delay(String field, Duration delay) {
        if (required(field, delay).isNegative()) {
            throw invalid(field, "is negative; give Duration.ZERO or more");
        }
        if (delay.compareTo(MAX_DELAY) > 0) {
            throw invalid(field, "is over 10 years; give a shorter one");
        }
        return delay;
    }

    static Instant time(String field, Instant time) {
        if (required(field, time).isBefore(EARLIEST)) {
            throw invalid(field, time + " is before 2000, which looks like an unset value; give the real time, or a delay");
        }
        if (time.isAfter(Instant.now().plus(MAX_DELAY))) {
            throw invalid(field, time + " is over 10 years away; give a nearer time");
        }
        return time;
    }

    static byte[] payload(byte[] payload) {
        if (required("payload", payload).length > MAX_PAYLOAD) {
            throw invalid("payload", "is " + payload.length + " bytes, over the limit of 256 KiB; send a reference to the data instead");
        }
        return payload;
    }

    static String contentType(String type) {
        if (required("content_type", type).getBytes(UTF_8).length > MAX_CONTENT_TYPE || !MEDIA_TYPE.matcher(type).matches()) {
            throw invalid("content_type", quote(type) + " is not a media type of at most " + MAX_CONTENT_TYPE + " bytes, such as \"text/plain\"");
        }
        var names = PARAMETER.matcher(type).results().map(found -> found.group(1).toLowerCase(Locale.ROOT)).toList();
        if (names.stream().distinct().count() < names.size()) {
            throw invalid("content_type", quote(type) + " has a parameter twice; keep one");
        }
        return type;
    }

    static Duration positive(String field, Duration duration) {
        if (delay(field, duration).isZero()) {
            throw invalid(field, "is zero; give a positive one");
        }
        return duration;
    }

    static <T> T required(String field, T value) {
        if (value == null) {
            throw invalid(field, "is required");
        }
        return value;
    }

    static IllegalArgumentException invalid(String field, String problem) {
        return new IllegalArgumentException(field + ": " + problem);
    }

    /** Makes somebody else's text safe and short enough for a message or a log. */
    static String quote(String text) {
        return '"' + printable(shorten(text, 80)) + '"';
    }

    static String printable(String text) {
        return text.replaceAll("\\p{Cc}", "?");
    }

    static String shorten(String text, int most) {
        return text.codePointCount(0, text.length()) <= most ? text : text.substring(0, text.offsetByCodePoints(0, most)) + "...";
    }
}
