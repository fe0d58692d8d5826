package delayd;

/** What a schedule does when its id exists. */
public enum IfExists {
    /** Leaves the task as it is. Another payload is refused with PAYLOAD_CONFLICT. */
    KEEP,
    /** Refuses with TASK_EXISTS. */
    FAIL,
    /** Arms the id again, from any state, with a new time, payload and key. */
    REPLACE
}
