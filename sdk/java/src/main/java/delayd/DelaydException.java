package delayd;

/** A call that delayd refused, or that no node could serve. The message is for people, and {@link #reason} for programs. */
public final class DelaydException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** Why a call failed: the API's name for it, but for the last two. A later version may add more. */
    public enum Reason {
        /** An argument is malformed. */
        INVALID_ARGUMENT,
        /** An argument is over a limit. */
        LIMIT_EXCEEDED,
        /** There is no such queue. */
        QUEUE_NOT_FOUND,
        /** The {@code if_etag} of the settings is not the queue's etag. */
        QUEUE_CHANGED,
        /** The node is too old for the queue's settings. */
        QUEUE_UNSUPPORTED,
        /** A worker asked a queue whose target is not {@code pull}. */
        NOT_PULL_QUEUE,
        /** The id was never scheduled, or its retention has passed. */
        TASK_NOT_FOUND,
        /** The id exists, and {@link IfExists#FAIL} was given. */
        TASK_EXISTS,
        /** The id exists with another payload. */
        PAYLOAD_CONFLICT,
        /** The task's state does not allow the change. */
        WRONG_STATE,
        /** A worker's task is no longer its own. */
        LEASE_LOST,
        /** The token is missing or wrong. */
        UNAUTHENTICATED,
        /** The token does not allow the call. */
        PERMISSION_DENIED,
        /** A fault of delayd's, which its log explains. */
        INTERNAL,
        /** No node served the call in time, or the thread was interrupted. It may have taken effect all the same. */
        UNAVAILABLE,
        /** A reason that this version does not know, or a reply that is not delayd's. */
        UNKNOWN
    }

    private final Reason reason;

    DelaydException(Reason reason, String message, Throwable cause) {
        super(message, cause);
        this.reason = reason;
    }

    /** Returns why the call failed. */
    public Reason reason() {
        return reason;
    }

    /** Reports whether the same call may succeed later. */
    boolean isPassing() {
        return reason == Reason.UNAVAILABLE;
    }
}
