import { expect, test } from "vitest";
import { edited, limitRule, valueAt, withValue } from "./rule";

const original = { id: 1, resource: "buy", count: 10, limitApp: "default" };
const mine = { ...original, count: 20 };

test("an edit keeps what someone else changed in other fields and rules", () => {
  const theirs = { ...original, count: 15, limitApp: "cart", unknownField: true };
  expect(edited([theirs, { id: 2 }], original, mine)).toEqual([{ ...theirs, count: 20 }, { id: 2 }]);
});

test("a field that the edit removed stays removed", () => {
  expect(edited([original], original, { id: 1, resource: "buy", count: 10 })).toEqual([{ id: 1, resource: "buy", count: 10 }]);
});

test("a new rule, or one that someone else removed, is added without an id", () => {
  for (const before of [undefined, original]) expect(edited([{ id: 2 }], before, mine)).toEqual([{ id: 2 }, { ...mine, id: undefined }]);
});

test("setting a nested field keeps its neighbours, and leaves the old rule alone", () => {
  const rule = { clusterConfig: { flowId: 1, thresholdType: 1 } };
  expect(withValue(rule, "clusterConfig.flowId", 2)).toEqual({ clusterConfig: { flowId: 2, thresholdType: 1 } });
  expect(valueAt(rule, "clusterConfig.flowId")).toBe(1);
  expect(valueAt(rule, "paramItem.pattern")).toBeUndefined();
});

test("a resource's limit is its rule with the fewest calls per second", () => {
  const slow = { resource: "buy", count: 60, intervalSec: 60 };
  expect(limitRule([original, slow, { resource: "other", count: 0 }], "buy")).toBe(slow);
});

test.each([{ grade: 0 }, { limitApp: "cart" }, { strategy: 1 }, { regex: true }, { clusterMode: true }, { paramItem: {} }])(
  "a rule with %j does not count as the resource's limit",
  (fields) => expect(limitRule([{ ...original, ...fields }], "buy")).toBeUndefined(),
);
