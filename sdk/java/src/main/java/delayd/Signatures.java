package delayd;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** Verifies Standard Webhooks signatures. test/vectors/signatures.json holds this and the Go inbox together. */
final class Signatures {
    private static final String ALGORITHM = "HmacSHA256";
    private static final long TOLERANCE_SECONDS = 300;

    private final List<SecretKeySpec> keys = new ArrayList<>();

    Signatures(List<String> secrets) {
        for (String secret : secrets) {
            String field = "secrets[" + keys.size() + "]";
            String encoded = Limits.required(field, secret).strip().replaceFirst("^whsec_", "");
            try {
                keys.add(new SecretKeySpec(Base64.getDecoder().decode(encoded), ALGORITHM));
            } catch (IllegalArgumentException e) { // not kept as the cause, which shows a part of the secret
                throw Limits.invalid(field, "must be \"whsec_\" and base64, as in the queue's signing_secrets");
            }
        }
    }

    /** Returns why a callback is not signed with one of the secrets, or nothing if it is. */
    Optional<String> fault(String key, String timestamp, String signatures, byte[] body, Instant now) {
        if (!timestamp.matches("[0-9]{1,18}") || Math.abs(now.getEpochSecond() - Long.parseLong(timestamp)) > TOLERANCE_SECONDS) {
            return Optional.of("Webhook-Timestamp is missing, or over 5 minutes from now; check the clocks");
        }
        for (SecretKeySpec secret : keys) {
            byte[] expected = sign(secret, key + "." + timestamp + ".", body).getBytes(UTF_8);
            for (String signature : signatures.split(" ")) {
                if (MessageDigest.isEqual(expected, signature.getBytes(UTF_8))) {
                    return Optional.empty();
                }
            }
        }
        return Optional.of("no Webhook-Signature matches; check the queue's signing_secrets, and pass the body's bytes unparsed");
    }

    private static String sign(SecretKeySpec secret, String prefix, byte[] body) {
        try {
            Mac mac = Mac.getInstance(ALGORITHM);
            mac.init(secret);
            mac.update(prefix.getBytes(UTF_8));
            return "v1," + Base64.getEncoder().encodeToString(mac.doFinal(body));
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException("this JVM cannot compute " + ALGORITHM, e);
        }
    }
}
