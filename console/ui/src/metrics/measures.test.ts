import { expect, test } from "vitest";
import type { Covered } from "../chart/coverage";
import { atLeast, collected } from "./measures";

const covered = (state: string, machines: number, ...knownCollected: boolean[]) =>
  ({ state, collected: machines, missing: knownCollected.map((flag) => ({ knownCollected: flag })) }) as Covered;

test.each([
  ["complete", 0, true],
  ["incomplete", 1, true],
  ["incomplete", 0, false],
  ["unknown", 0, false],
])("zeros of a range that is %s with %i collected machines are figures: %s", (state, machines, known) => {
  expect(collected({ pass: 0 }, covered(state, machines)) !== undefined).toBe(known);
  expect(collected({ block: 1 }, covered(state, machines))).toEqual({ block: 1 });
});

test("a count is a lower bound unless every known machine was collected", () => {
  const coverages = [
    covered("complete", 1),
    covered("unknown", 1, true),
    covered("unknown", 1, true, false),
    covered("incomplete", 1, true),
  ];
  expect(coverages.map((coverage) => atLeast("5", coverage))).toEqual(["5", "5", "≥ 5", "≥ 5"]);
});
