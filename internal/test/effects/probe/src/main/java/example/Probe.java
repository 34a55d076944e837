package example;

import com.alibaba.csp.sentinel.Entry;
import com.alibaba.csp.sentinel.EntryType;
import com.alibaba.csp.sentinel.SphU;
import com.alibaba.csp.sentinel.Tracer;
import com.alibaba.csp.sentinel.command.CommandHandler;
import com.alibaba.csp.sentinel.command.CommandRequest;
import com.alibaba.csp.sentinel.command.CommandResponse;
import com.alibaba.csp.sentinel.command.annotation.CommandMapping;
import com.alibaba.csp.sentinel.context.ContextUtil;
import com.alibaba.csp.sentinel.slots.block.BlockException;
import com.alibaba.fastjson.JSON;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/** The command "probe" makes calls, and answers how many of each batch passed. */
@CommandMapping(name = "probe", desc = "makes calls")
public final class Probe implements CommandHandler<String> {
    /** The type calls in the Go tests explains the fields. */
    public static final class Calls {
        public String resource, origin, entrance, path, part, value;
        public List<Object> args = new ArrayList<>();
        public int n, times, everyMs, afterMs, takeMs;
        public boolean fail, hold, together, tokenServer;
        public double load, cpu;
    }

    @Override
    public synchronized CommandResponse<String> handle(CommandRequest request) {
        List<Runnable> held = new ArrayList<>();
        List<Integer> passed = new ArrayList<>();
        FakeTime.startAfresh();
        try {
            for (Calls calls : JSON.parseArray(request.getParam("calls"), Calls.class)) {
                passed.add(make(calls, held));
            }
            return CommandResponse.ofSuccess(passed.toString());
        } catch (Throwable failure) {
            failure.printStackTrace();
            return CommandResponse.ofFailure(failure);
        } finally {
            held.forEach(Runnable::run);
        }
    }

    private static int make(Calls calls, List<Runnable> held) throws Exception {
        if (calls.tokenServer) {
            TokenServer.takeTheLocalRules();
        }
        Gauges.set(calls.load, calls.cpu);
        FakeTime.advance(calls.afterMs);
        int passed = 0;
        for (int time = 0; time < calls.times; time++) {
            List<Runnable> running = new ArrayList<>();
            for (int i = 0; i < calls.n; i++) {
                List<Runnable> exits = new ArrayList<>();
                boolean passes = enter(calls, exits);
                passed += passes ? 1 : 0;
                if (passes && (calls.hold || calls.together)) {
                    (calls.hold ? held : running).addAll(exits);
                } else {
                    FakeTime.advance(passes ? calls.takeMs : 0);
                    exits.forEach(Runnable::run);
                }
            }
            FakeTime.advance(calls.together ? calls.takeMs : 0);
            running.forEach(Runnable::run);
            FakeTime.advance(calls.everyMs);
        }
        return passed;
    }

    private static boolean enter(Calls calls, List<Runnable> exits) {
        Map<String, Object[]> resources = calls.path == null ? Collections.singletonMap(calls.resource, calls.args.toArray()) : Gateway.resourcesOf(calls);
        ContextUtil.enter(calls.entrance == null ? "probe" : calls.entrance, calls.origin == null ? "" : calls.origin);
        try {
            for (Map.Entry<String, Object[]> resource : resources.entrySet()) {
                Entry entry = SphU.asyncEntry(resource.getKey(), EntryType.IN, 1, resource.getValue());
                if (calls.fail) {
                    Tracer.traceEntry(new IllegalStateException(), entry);
                }
                exits.add(() -> entry.exit(1, resource.getValue()));
            }
            return true;
        } catch (BlockException blocked) {
            return false;
        } finally {
            ContextUtil.exit();
        }
    }
}
