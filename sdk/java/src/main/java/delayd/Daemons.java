package delayd;

import java.util.concurrent.ThreadFactory;

/** Makes named threads that do not hold up the JVM's exit. */
record Daemons(String name) implements ThreadFactory {
    @Override
    public Thread newThread(Runnable work) {
        var thread = new Thread(work, name);
        thread.setDaemon(true);
        return thread;
    }
}
