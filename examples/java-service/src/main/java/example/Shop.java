package example;

import com.alibaba.csp.sentinel.Entry;
import com.alibaba.csp.sentinel.EntryType;
import com.alibaba.csp.sentinel.SphU;
import com.alibaba.csp.sentinel.Tracer;
import com.alibaba.csp.sentinel.context.ContextUtil;
import com.alibaba.csp.sentinel.slots.block.BlockException;
import com.alibaba.csp.sentinel.slots.block.flow.FlowRule;
import com.alibaba.csp.sentinel.slots.block.flow.FlowRuleManager;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/**
 * A shop that calls itself, so that Sentinel has passes, blocks and errors to log.
 * Each line on standard input is one more call, to the resource of that name;
 * a backslash and an n in it stand for a line break. A line of the form
 * "context > resource" makes the call in that context. With -Dshop.quiet=true
 * those are the only calls, and there is no rule.
 */
public final class Shop {
    private static final ScheduledExecutorService CUSTOMERS = Executors.newScheduledThreadPool(4);

    public static void main(String[] args) throws IOException {
        if (!Boolean.getBoolean("shop.quiet")) {
            admitCustomers();
        }
        System.out.println("The shop is open.");

        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] names = line.replace("\\n", "\n").split(" > ", 2);
            if (names.length == 2) {
                ContextUtil.enter(names[0]);
            }
            call(names[names.length - 1], 1, 0);
            ContextUtil.exit();
        }
    }

    private static void admitCustomers() {
        FlowRule limit = new FlowRule("POST:/orders");
        limit.setCount(10);
        FlowRuleManager.loadRules(Collections.singletonList(limit));

        callEvery(50, "POST:/orders", 20, 0);
        callEvery(100, "GET:/products/{id}", 10, 0.2);
        callEvery(250, "查询订单", 30, 0.1);
        callEvery(3000, " monthly report 100% + tax ", 1500, 0);
        // Sentinel logs both of these as "cache_get".
        callEvery(300, "cache|get", 5, 0);
        callEvery(400, "cache_get", 25, 0);
    }

    private static void callEvery(long millis, String resource, int longestMillis, double failureRate) {
        CUSTOMERS.scheduleAtFixedRate(() -> call(resource, longestMillis, failureRate), 0, millis, TimeUnit.MILLISECONDS);
    }

    private static void call(String resource, int longestMillis, double failureRate) {
        Entry entry;
        try {
            entry = SphU.entry(resource, EntryType.IN);
        } catch (BlockException blocked) {
            return;
        }
        try {
            ThreadLocalRandom random = ThreadLocalRandom.current();
            Thread.sleep(random.nextInt(longestMillis));
            if (random.nextDouble() < failureRate) {
                Tracer.trace(new IllegalStateException("out of stock"));
            }
        } catch (InterruptedException stopped) {
            Thread.currentThread().interrupt();
        } finally {
            entry.exit();
        }
    }

    private Shop() {}
}
