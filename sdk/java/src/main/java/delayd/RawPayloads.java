package delayd;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import java.util.Base64;

/**
 * Rewrites each {@code "payload": JSON} of a reply as {@code "payload_base64"}, before Jackson sees it.
 * Parsing a payload would change its bytes, and one that passed Jackson's limits on depth or length
 * would fail every task that was leased with it.
 */
final class RawPayloads {
    private static final byte[] KEY = "\"payload\":".getBytes(US_ASCII);

    private RawPayloads() {}

    static byte[] toBase64(byte[] json) {
        var out = new ByteArrayOutputStream(json.length);
        int copied = 0;
        for (int at = 0; at < json.length; ) {
            int value = at + KEY.length;
            if (json[at] == '"' && value <= json.length && Arrays.equals(json, at, value, KEY, 0, KEY.length)) {
                out.write(json, copied, at - copied);
                copied = at = endOfValue(json, value);
                String encoded = Base64.getEncoder().encodeToString(Arrays.copyOfRange(json, value, at));
                out.writeBytes(("\"payload_base64\":\"" + encoded + '"').getBytes(US_ASCII));
            } else {
                at = next(json, at);
            }
        }
        out.write(json, copied, json.length - copied);
        return out.toByteArray();
    }

    /** Returns where the member ends. White space around the value is the payload's own. */
    private static int endOfValue(byte[] json, int start) {
        int at = start;
        for (int depth = 0; at < json.length; at = next(json, at)) {
            byte b = json[at];
            if (depth == 0 && (b == ',' || b == '}')) {
                break;
            } else if (b == '{' || b == '[') {
                depth++;
            } else if (b == '}' || b == ']') {
                depth--;
            }
        }
        return at;
    }

    /** Steps over one byte, or over a whole string. */
    private static int next(byte[] json, int start) {
        int at = start + 1;
        if (json[start] != '"') {
            return at;
        }
        while (at < json.length && json[at] != '"') {
            at += json[at] == '\\' ? 2 : 1;
        }
        return Math.min(at + 1, json.length);
    }
}
