package delayd;

/** Thrown by a handler for a task that no retry could help. Nothing is kept, and the task is DEAD until someone replays it. */
public final class NeverException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** Dead letters are grouped by the reason, so leave ids out of it. */
    public NeverException(String reason) {
        super(reason);
    }

    /** The same, with the exception that showed it. */
    public NeverException(String reason, Throwable cause) {
        super(reason, cause);
    }
}
