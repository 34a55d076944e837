import { expect, test } from "vitest";
import { limitsOver } from "./limits";

const grid = { from: 0, to: 30, starts: [0, 10, 20], ends: [10, 20, 30] };
const limit = (count: number) => [{ resource: "buy", count }];

test("each point has the limit that was in force, and none before the first version", () => {
  const periods = [
    { from: 20, rules: limit(0) },
    { from: 10, rules: limit(100) },
  ];
  expect(limitsOver(grid, periods, "buy", "")).toEqual([null, 100, 0]);
  expect(limitsOver(grid, periods, "other", "")).toEqual([null, null, null]);
});

test("during a canary each machine has its own limit, and the app has the highest", () => {
  const periods = [{ from: 0, rules: limit(50), canary: { percent: 10, machines: ["canary"], others: { rules: limit(100) } } }];
  expect(["canary", "other", ""].map((machine) => limitsOver(grid, periods, "buy", machine)[0])).toEqual([50, 100, 100]);
});
