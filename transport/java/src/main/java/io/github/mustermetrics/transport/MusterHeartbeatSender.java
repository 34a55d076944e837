package io.github.mustermetrics.transport;

import com.alibaba.csp.sentinel.spi.Spi;
import com.alibaba.csp.sentinel.spi.SpiLoader;
import com.alibaba.csp.sentinel.transport.HeartbeatSender;
import java.util.ServiceLoader;

/**
 * Makes each of Sentinel's heartbeats a check of the item. Sentinel runs one sender only, so this
 * one also runs the sender that it displaces: a service keeps its HTTP heartbeat.
 */
@Spi(order = -1000)
public final class MusterHeartbeatSender implements HeartbeatSender {
    private static final long DEFAULT_INTERVAL_MILLIS = 10_000;

    /** Returns whether the service is announced, in either way. */
    @Override
    public boolean sendHeartbeat() throws Exception {
        if (Status.stopping) {
            return false; // a beat would put a persistent item in place of the one just removed
        }
        Status.wake();
        boolean sent = Displaced.SENDER != null && Displaced.SENDER.sendHeartbeat();
        return sent || Status.announced;
    }

    @Override
    public long intervalMs() {
        return Displaced.SENDER == null ? DEFAULT_INTERVAL_MILLIS : Displaced.SENDER.intervalMs();
    }

    /** Holds the displaced sender. It loads at first use, after Sentinel's loader has created ours. */
    private static final class Displaced {
        static final HeartbeatSender SENDER = find();

        private static HeartbeatSender find() {
            try {
                for (HeartbeatSender sender : byPriority()) {
                    if (!(sender instanceof MusterHeartbeatSender)) {
                        return sender;
                    }
                }
            } catch (Throwable failure) {
                Log.warn("cannot load the HTTP heartbeat sender", failure);
            }
            return null;
        }

        private static Iterable<HeartbeatSender> byPriority() {
            try {
                return SpiLoader.of(HeartbeatSender.class).loadInstanceListSorted();
            } catch (LinkageError olderSentinel) {
                return ServiceLoader.load(HeartbeatSender.class, HeartbeatSender.class.getClassLoader());
            }
        }
    }
}
