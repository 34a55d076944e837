import { expect, test } from "vitest";
import { complete, quoted } from "./completion";

const known = { app: new Set(["shop", "load test"]), resource: new Set(["GET:/orders", "查询订单"]) };

test.each([
  ["blo", 0, ["block", "block_ratio"]],
  ["ORD", 0, ["GET:/orders"]],
  ["rt ", 3, [">", ">=", "<", "<=", "=", "!="]],
  ["rt > ", 5, []],
  ["rt > 5 ", 7, ["and", "or"]],
  ["app ", 4, ["=", "~", "!=", "!~", "in ("]],
  ["app=", 4, ["shop", '"load test"']],
  ['app = "load t', 6, ['"load test"']],
  ["app in ", 7, ["("]],
  ["app not in (shop, lo", 18, ['"load test"']],
  ["app in (shop) ", 14, ["and", "or"]],
  ["resource = 订单", 11, ['"查询订单"']],
])("suggestions after %j", (text, start, choices) => expect(complete(text, known)).toEqual({ start, choices }));

test.each([
  ["GET:/order/{id}", "GET:/order/{id}"],
  ["AND", '"AND"'],
  ["block", '"block"'],
  ['a"b\\c', '"a\\"b\\\\c"'],
])("the name %s is written %s", (name, text) => expect(quoted(name)).toBe(text));

test("an alert's own measures are suggested only for an alert", () => {
  expect(complete("week", { ...known, measures: ["week_ratio"] }).choices).toEqual(["week_ratio"]);
  expect(complete("week", known).choices).toEqual([]);
});
