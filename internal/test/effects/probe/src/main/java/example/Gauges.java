package example;

import com.alibaba.csp.sentinel.slots.system.SystemRuleManager;
import java.lang.reflect.Field;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.TimeUnit;

/** Gives system rules a load and a CPU usage of the test's choice, in place of this machine's. */
final class Gauges {
    static void stopSampling() throws Exception {
        ExecutorService sampler = (ExecutorService) field(SystemRuleManager.class, "scheduler").get(null);
        sampler.shutdownNow();
        sampler.awaitTermination(5, TimeUnit.MINUTES);
    }

    static void set(double load, double cpu) throws Exception {
        Object readings = field(SystemRuleManager.class, "statusListener").get(null);
        field(readings.getClass(), "currentLoad").set(readings, load);
        field(readings.getClass(), "currentCpuUsage").set(readings, cpu);
    }

    private static Field field(Class<?> owner, String name) throws NoSuchFieldException {
        Field field = owner.getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }
}
