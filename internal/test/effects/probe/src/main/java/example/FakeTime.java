package example;

import com.alibaba.csp.sentinel.slots.block.flow.controller.DefaultController;
import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.nio.charset.StandardCharsets;

/** The clock that Sentinel reads. It moves only when the probe moves it, so a stall changes no result. */
public final class FakeTime {
    private static volatile long nanos = System.currentTimeMillis() * 1_000_000;

    public static long nanoTime() {
        return nanos;
    }

    static void advance(long millis) {
        nanos += millis * 1_000_000;
    }

    /** Moves to the start of a minute by which Sentinel has forgotten every call. */
    static void startAfresh() {
        long minute = 60_000_000_000L;
        nanos = (nanos / minute + 3) * minute;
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
