package example;

import com.alibaba.csp.sentinel.init.InitExecutor;

/** Opens the command port, and runs until its standard input ends. */
public final class Shop {
    public static void main(String[] args) throws Exception {
        FakeTime.replaceNanoTime();
        FakeTime.replaceBreakerTimer();
        Gauges.stopSampling();
        InitExecutor.doInit();
        System.in.readAllBytes();
        System.exit(0);
    }
}
