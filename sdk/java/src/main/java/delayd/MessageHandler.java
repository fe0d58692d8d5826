package delayd;

/** Does a task's work. It sees every duplicate, unless it comes from {@link Inbox#once}. */
@FunctionalInterface
public interface MessageHandler {
    /** Returns when the work is done. An exception has the task retried; see also {@link SnoozeException} and {@link NeverException}. */
    void handle(Message message) throws Exception;
}
