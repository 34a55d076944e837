import { expect, test } from "vitest";
import type { Schemas } from "../api/client";
import { healthOfApps } from "./appHealth";

const app = (name: string, measures: Record<string, number>, state = "complete") => ({ app: name, measures, state }) as Schemas["App"];
const announced = (states: string[], paused = false): Schemas["TargetApps"] => {
  const [failing, trouble] = [states.filter((state) => state === "failing").length, states.filter((state) => state !== "ok").length];
  return { apps: states.length > 0 ? [{ app: "shop", machines: states.length, failing, trouble, appTypes: [0] }] : [], paused };
};
const issues = (traffic: Schemas["App"][], states: string[] = []) =>
  healthOfApps(traffic, announced(states))[0].issues.map(({ tone, text }) => `${tone}: ${text}`);

test.each([
  [{ exception_ratio: 0.009 }, []],
  [{ exception_ratio: 0.01 }, ["warn: 1% errors"]],
  [{ block_ratio: 0.01 }, ["bad: 1% blocked"]],
  [{ block_ratio: 0.001, exception_ratio: 0.05 }, ["bad: 5% errors", "warn: 0.1% blocked"]],
])("the issues of an app with %j", (measures, expected) => expect(issues([app("shop", measures)])).toEqual(expected));

test("failing machines are bad only when all of them fail", () => {
  expect(issues([], ["failing", "ok"])).toEqual(["warn: 1 machine in trouble"]);
  expect(issues([], ["failing", "failing"])).toEqual(["bad: 2 machines in trouble"]);
});

test("missing data is an issue of its own only if no machine explains it", () => {
  expect(issues([app("shop", {}, "incomplete")], ["ok"])).toEqual(["warn: Data is missing"]);
  expect(issues([app("shop", {}, "incomplete")], ["catching_up"])).toEqual(["warn: 1 machine in trouble"]);
});

test("a bad app outranks one with many warnings, and the busiest app comes first", () => {
  const [healthy, warned, bad] = healthOfApps(
    [app("bad", { qps: 1, block_ratio: 0.01 }), app("shop", { qps: 2, block_ratio: 0.009, exception_ratio: 0.04 }), app("ok", { qps: 3 })],
    announced(["catching_up"]),
  );
  expect([healthy.app, healthy.rank]).toEqual(["ok", 0]);
  expect(warned.rank).toBeGreaterThan(0);
  expect(bad.rank).toBeGreaterThan(warned.rank);
});

test("a pause and an app whose machines have all gone are not health", () => {
  const texts = (targets?: Schemas["TargetApps"]) =>
    healthOfApps([{ ...app("shop", {}), expected: 2 }], targets)[0].issues.map(({ text }) => text);
  expect(texts(announced(["failing"], true))).toEqual(["Collection is paused"]);
  expect(texts(announced([]))).toEqual(["No machine now"]);
  expect(texts(undefined)).toEqual([]);
});

test("a firing alert puts its app in trouble, and first among those as bad", () => {
  const firing = [{ app: "calm", alert: "a", severity: "critical" }, { app: "gone", alert: "b", severity: "warning" }, { alert: "blind" }];
  const rows = healthOfApps([app("calm", {}), app("blocked", { block_ratio: 0.9 })], announced([]), firing as Schemas["Incident"][]);
  expect(rows.toSorted((a, b) => b.rank - a.rank).map(({ app, issues }) => `${app}, ${issues[0].tone}: ${issues[0].text}`)).toEqual([
    "calm, bad: 1 alert firing",
    "blocked, bad: 90% blocked",
    "gone, warn: 1 alert firing",
  ]);
});
