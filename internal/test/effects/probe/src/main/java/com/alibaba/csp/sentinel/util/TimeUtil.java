package com.alibaba.csp.sentinel.util;

import example.FakeTime;

/** Takes the place of Sentinel's clock, by coming first on the class path. */
public final class TimeUtil {
    public static long currentTimeMillis() {
        return FakeTime.nanoTime() / 1_000_000;
    }
}
