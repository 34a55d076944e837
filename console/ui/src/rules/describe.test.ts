import { expect, test } from "vitest";
import { describeRule } from "./describe";

test.each([
  ["flow", { count: 1 }, "1 call a second on each machine"],
  ["flow", { count: 5, grade: 0, controlBehavior: 2 }, "5 at once on each machine"],
  ["flow", { count: 5, clusterMode: true, clusterConfig: { thresholdType: 1 } }, "5 calls a second across the app"],
  [
    "flow",
    { count: 5, controlBehavior: 3 },
    "5 calls a second on each machine, reached after 10 s of warming up, more queue for up to 500 ms",
  ],
  ["degrade", { grade: 1, count: 0.07, timeWindow: 10 }, "Rejects for 10 s when over 7% of calls fail, of at least 5 in 1,000 ms"],
  ["system", { qps: 0, highestCpuUsage: 0.8 }, "at most 0 calls a second, CPU up to 80%"],
  ["authority", { limitApp: "a,b" }, "Admits only a, b"],
  ["authority", { limitApp: "a", strategy: 1 }, "Rejects a"],
  ["param-flow", { count: 5, paramIdx: 0, durationInSec: 2 }, "5 calls in 2 s on each machine, for each value of argument 0"],
  ["gateway-flow", { count: 5, paramItem: { parseStrategy: 2, fieldName: "X-Id" } }, "5 calls a second on each machine, by Header X-Id"],
  ["gateway-api", { predicateItems: [{ pattern: "/a" }, { pattern: "/b.*", matchStrategy: 2 }] }, "/a, ~ /b.*"],
] as const)("the %s rule %j is described", (kind, rule, text) => expect(describeRule(kind, rule)).toBe(text));
