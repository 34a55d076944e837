package example;

import com.alibaba.csp.sentinel.EntryType;
import com.alibaba.csp.sentinel.SphU;
import com.alibaba.csp.sentinel.slots.block.BlockException;
import com.alibaba.csp.sentinel.slots.block.flow.FlowRuleManager;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import java.util.function.DoubleSupplier;

/**
 * A service that starts with no rules, and calls three resources about 50 times a second:
 * evenly, at random, and in bursts, all with one argument. Given rules.zookeeper and rules.path, it reads its
 * flow rules from there.
 */
public final class Shop {
    public static void main(String[] args) {
        String zookeeper = System.getProperty("rules.zookeeper");
        if (zookeeper != null) {
            FlowRuleManager.register2Property(new ZnodeRules(zookeeper, System.getProperty("rules.path")).getProperty());
        }
        Random random = new Random(1);
        callAfter("one|two", 1, () -> 60_000);
        callAfter("even", 1, () -> 20);
        callAfter("random", 1, () -> -20 * Math.log(1 - random.nextDouble()));
        callAfter("bursts", 25, () -> -500 * Math.log(1 - random.nextDouble()));
    }

    private static void callAfter(String resource, int calls, DoubleSupplier millis) {
        new Thread(() -> {
            while (true) {
                for (int i = 0; i < calls; i++) {
                    try {
                        SphU.entry(resource, EntryType.IN, 1, "book").exit(1, "book");
                    } catch (BlockException blocked) {
                        // Sentinel has counted it.
                    }
                }
                LockSupport.parkNanos((long) (millis.getAsDouble() * 1e6));
            }
        }).start();
    }

    private Shop() {}
}
