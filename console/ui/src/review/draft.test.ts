import { expect, test } from "vitest";
import type { Rule } from "../rules/rule";
import { draftOf } from "./draft";

const suggested = { resource: "a", count: 120 };
const flow = (...rules: Rule[]) => ({ kind: "flow", rules });

test("a resource without a plain limit gets a new rule", () => {
  const others = flow({ resource: "a", count: 1, limitApp: "cart" }, { resource: "b", count: 1 });
  expect(draftOf(suggested, [others], "gateway-flow")).toEqual({ kind: "gateway-flow", count: 120 });
});

test("the strictest rule is edited, whatever its kind, and keeps its interval", () => {
  const rule = { id: 2, resource: "a", count: 500, intervalSec: 10 };
  const lists = [flow({ id: 1, resource: "a", count: 100 }), { kind: "gateway-flow", rules: [rule] }];
  expect(draftOf(suggested, lists, "flow")).toEqual({ kind: "gateway-flow", rule, count: 1200 });
});

test("a count for all machines goes only into a rule for all, and one for each never does", () => {
  const pooled = (id: number, thresholdType: number) => ({
    id,
    resource: "a",
    count: id,
    clusterMode: true,
    clusterConfig: { thresholdType },
  });
  const lists = [flow(pooled(1, 1), pooled(2, 0))];
  expect([true, false].map((shared) => draftOf({ ...suggested, shared }, lists, "flow").rule?.id)).toEqual([1, 2]);
});
