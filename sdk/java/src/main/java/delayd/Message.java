package delayd;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.exc.InvalidDefinitionException;
import java.io.IOException;
import java.time.Instant;

/**
 * One delivery of a task, pushed or pulled. The signature of a single callback covers only
 * the key and the payload, so take from the payload whatever decides the effect.
 *
 * @param key the same on every attempt and replay
 * @param attempt from 1; 0 if a callback lacks the header
 * @param dueAt null if a callback lacks the header
 * @param traceparent the W3C trace to continue, or empty
 */
public record Message(String key, byte[] payload, String contentType, String queue, String taskId,
        int attempt, Instant dueAt, String traceparent) {
    private static final ObjectMapper PAYLOADS = new ObjectMapper()
            .findAndRegisterModules()
            .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
            .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);

    /**
     * Reads a JSON payload with Jackson, passing over unknown fields.
     *
     * @throws NeverException if the payload does not fit the type: no retry would mend that
     */
    public <T> T decode(Class<T> type) {
        try {
            return PAYLOADS.readValue(payload, type);
        } catch (InvalidDefinitionException e) { // the program's fault, so the task waits for a mended one
            throw new IllegalArgumentException("type: Jackson cannot make a " + type.getName() + ": " + e.getOriginalMessage(), e);
        } catch (IOException e) {
            throw new NeverException("payload: is not the JSON of a " + type.getName(), e);
        }
    }
}
