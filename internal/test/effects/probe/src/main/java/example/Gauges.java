package example;

import com.alibaba.csp.sentinel.slots.block.flow.FlowRuleManager;
import com.alibaba.csp.sentinel.slots.system.SystemRuleManager;
import java.lang.reflect.Field;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.TimeUnit;

/** Gives system rules a load and a CPU usage of the test's choice, in place of this machine's. */
final class Gauges {
    /** Also stops the metric log, whose thread would reset counters while a probe is adding to them. */
    static void stopSampling() throws Exception {
        for (Field timer : new Field[] {field(SystemRuleManager.class, "scheduler"), field(FlowRuleManager.class, "SCHEDULER")}) {
            ExecutorService sampler = (ExecutorService) timer.get(null);
            sampler.shutdownNow();
            sampler.awaitTermination(5, TimeUnit.MINUTES);
        }
    }

    static void set(double load, double cpu) throws Exception {
        Object readings = field(SystemRuleManager.class, "statusListener").get(null);
        field(readings.getClass(), "currentLoad").set(readings, load);
        field(readings.getClass(), "currentCpuUsage").set(readings, cpu);
    }

    static Field field(Class<?> owner, String name) throws NoSuchFieldException {
        Field field = owner.getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }
}
