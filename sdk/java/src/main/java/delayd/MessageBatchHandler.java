package delayd;

import java.util.List;
import java.util.Map;

/** Does the work of several tasks at once. It sees every duplicate, unless it comes from {@link Inbox#onceBatch}. */
@FunctionalInterface
public interface MessageBatchHandler {
    /**
     * Returns, by key, what a {@link MessageHandler} would have thrown for each message that is not
     * done. Every other message has succeeded. An exception counts for all of them.
     */
    Map<String, Throwable> handle(List<Message> messages) throws Exception;
}
