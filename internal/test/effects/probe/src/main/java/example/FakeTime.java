package example;

import com.alibaba.csp.sentinel.Constants;
import com.alibaba.csp.sentinel.slots.block.degrade.DegradeRule;
import com.alibaba.csp.sentinel.slots.block.flow.controller.DefaultController;
import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The clock that Sentinel reads. It moves only when the probe moves it, so a stall changes no result. */
public final class FakeTime {
    private static volatile long nanos = System.currentTimeMillis() * 1_000_000;
    private static final TreeMap<Long, Runnable> TIMERS = new TreeMap<>();

    public static long nanoTime() {
        return nanos;
    }

    static void advance(long millis) {
        nanos += millis * 1_000_000;
        Map<Long, Runnable> due = TIMERS.headMap(nanos, true);
        due.values().forEach(Runnable::run);
        due.clear();
    }

    /** Moves to the start of a minute by which Sentinel has forgotten every call. */
    static void startAfresh() {
        long minute = 60_000_000_000L;
        nanos = (nanos / minute + 3) * minute;
    }

    /** Before 1.8.0 a timer closes a circuit breaker. This puts it on our clock. */
    static void replaceBreakerTimer() throws Exception {
        if (!Constants.SENTINEL_VERSION.matches("1\\.[67]\\..*")) {
            return;
        }
        Gauges.field(DegradeRule.class, "pool").set(null, new ScheduledThreadPoolExecutor(0) {
            @Override
            public ScheduledFuture<?> schedule(Runnable task, long delay, TimeUnit unit) {
                TIMERS.put(nanos + unit.toNanos(delay), task);
                return null;
            }
        });
    }

    /**
     * From 1.8.7 a queue also reads System.nanoTime. This loads its class with our name in place of System's.
     * Both names have 16 letters, so nothing else in the class file moves.
     */
    static void replaceNanoTime() throws Exception {
        try (InputStream file = DefaultController.class.getResourceAsStream("ThrottlingController.class")) {
            if (file != null) {
                String code = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1).replace("java/lang/System", "example/FakeTime");
                MethodHandles.privateLookupIn(DefaultController.class, MethodHandles.lookup()).defineClass(code.getBytes(StandardCharsets.ISO_8859_1));
            }
        }
    }
}
