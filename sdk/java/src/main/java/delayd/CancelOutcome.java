package delayd;

/** What a cancel achieved. */
public enum CancelOutcome {
    /** No callback was sent, and none will be. */
    PREVENTED,
    /** An attempt had started. No further one will. */
    MAYBE_DELIVERED,
    /** The task had succeeded. */
    DELIVERED,
    /** With {@code allowMissing}: there was no such task, and a later schedule of the id does nothing. */
    NOT_SCHEDULED,
    /** An outcome that this version does not know. */
    UNKNOWN
}
