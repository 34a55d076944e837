import { expect, test } from "vitest";
import { edited, limitRule, valueAt, withValue } from "./rule";

const original = { id: 1, resource: "buy", count: 10, limitApp: "default" };
const mine = { ...original, count: 20 };

test("an edit replaces the whole rule, and takes the id of the one that it replaces", () => {
  const theirs = { ...original, id: 3, unknownField: true };
  expect(edited([theirs, { id: 2 }], theirs, mine)).toEqual([{ ...mine, id: 3 }, { id: 2 }]);
});

test("a new rule is added without an id, and a removal leaves the others", () => {
  expect(edited([{ id: 2 }], undefined, mine)).toEqual([{ id: 2 }, { ...mine, id: undefined }]);
  expect(edited([original, { id: 2 }], original, undefined)).toEqual([{ id: 2 }]);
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
