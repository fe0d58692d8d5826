package delayd;

import java.util.Optional;
import java.util.function.Function;

/**
 * How one item of a batch ended.
 *
 * @param <T> what the single call returns
 */
public final class Result<T> {
    private final T value;
    private final DelaydException error;

    Result(T value, DelaydException error) {
        this.value = value;
        this.error = error;
    }

    /** Returns what the single call would have returned, or throws what it would have thrown. */
    public T orElseThrow() {
        if (error != null) {
            throw error;
        }
        return value;
    }

    /** Returns why the item failed, if it did. */
    public Optional<DelaydException> error() {
        return Optional.ofNullable(error);
    }

    boolean metOutage() {
        return error != null && error.isPassing();
    }

    <U> Result<U> map(Function<T, U> convert) {
        return new Result<>(error == null ? convert.apply(value) : null, error);
    }
}
