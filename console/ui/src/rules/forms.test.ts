import { expect, test } from "vitest";
import { fieldsOf, withDefaults } from "./forms";

test.each([
  ["flow", { controlBehavior: 1 }, "warmUpPeriodSec"],
  ["flow", { controlBehavior: 2 }, "maxQueueingTimeMs"],
  ["flow", { strategy: 1 }, "refResource"],
  ["flow", { clusterMode: true }, "clusterConfig.flowId"],
  ["param-flow", { controlBehavior: 2 }, "maxQueueingTimeMs"],
  ["gateway-flow", { paramItem: { parseStrategy: 2 } }, "paramItem.fieldName"],
] as const)("a %s rule with %j also asks for %s", (kind, rule, path) => {
  expect(fieldsOf(kind, rule).map((field) => field.path)).toContain(path);
  expect(fieldsOf(kind, {}).map((field) => field.path)).not.toContain(path);
});

test("a circuit breaker's count is milliseconds, a percentage or errors, by its grade", () => {
  const counts = [0, 1, 2].map((grade) => fieldsOf("degrade", { grade }).find((field) => field.path === "count"));
  expect(counts).toMatchObject([{ unit: "ms" }, { unit: "%", scale: 100 }, { unit: "errors" }]);
});

test("spaces around the commas between callers are dropped", () => {
  const callers = fieldsOf("authority", {}).find((field) => field.path === "limitApp");
  expect(callers.normalize("a , b，load test")).toBe("a,b,load test");
});

test("defaults fill in only what a rule lacks", () => {
  const rule = { grade: 0, clusterMode: true, clusterConfig: { thresholdType: 1 } };
  expect(withDefaults("flow", rule)).toMatchObject({ grade: 0, clusterConfig: { thresholdType: 1, fallbackToLocalWhenFail: true } });
  expect(withDefaults("param-flow", rule)).toMatchObject({ durationInSec: 1, clusterConfig: { fallbackToLocalWhenFail: false } });
});
