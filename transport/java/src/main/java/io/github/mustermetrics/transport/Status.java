package io.github.mustermetrics.transport;

import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;

/** The state that other threads share with the announcer's thread. No method blocks those other threads. */
final class Status {
    static volatile boolean announced;
    static volatile boolean connected;
    static volatile boolean stopping;

    private static final BlockingQueue<Boolean> WAKES = new ArrayBlockingQueue<>(1);

    /** Asks the announcer to check the item soon. */
    static void wake() {
        WAKES.offer(true);
    }

    static void stop() {
        stopping = true;
        wake();
    }

    static void awaitWake(long millis) throws InterruptedException {
        WAKES.poll(millis, TimeUnit.MILLISECONDS);
    }

    private Status() {}
}
