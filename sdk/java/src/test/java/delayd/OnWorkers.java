package delayd;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;

/** Gives the tests of a worker a handler that they can watch and hold. */
abstract class OnWorkers extends OnServers {
    final BlockingQueue<String> events = new LinkedBlockingQueue<>();
    final CountDownLatch release = new CountDownLatch(1);

    void holdUntilReleased(Message message) throws InterruptedException {
        events.add("started");
        try {
            release.await();
        } catch (InterruptedException e) {
            events.add("interrupted");
            throw e;
        }
    }
}
