import { expect, test } from "vitest";
import { iso } from "../view/location";
import { type Answer, gridOf, incompleteRanges, indexAt, overlay, type Series, valuesOf } from "./points";

/** An answer with three points: two of 10 s, and a last one of 5 s. */
const answer = (states = ["complete", "complete", "complete"], provisionalFrom?: string) =>
  ({ from: iso(0), to: iso(25), times: [0, 10, 20], points: states.map((state) => ({ state })), coverage: { provisionalFrom } }) as Answer;
const series = (values: Series["values"], states?: string[]) => ({ values, states }) as Series;
const grid = gridOf(answer());

test("a point includes its start and not its end", () => {
  expect([-1, 0, 9.9, 10, 24, 25].map((time) => indexAt(grid, time))).toEqual([-1, 0, 0, 1, 2, -1]);
});

test("a count is divided by its own point's length, and a peak is not", () => {
  const calls = series({ pass: [100, 0, 100], peak_pass: [30, 0, 30] });
  expect(valuesOf(answer(), calls, "pass")).toEqual([10, 0, 20]);
  expect(valuesOf(answer(), calls, "peak_pass")).toEqual([30, 0, 30]);
});

test("a zero is not drawn where data is missing", () => {
  const states = ["incomplete", "unknown", "incomplete"];
  expect(valuesOf(answer(states), series({ pass: [0, 0, 5] }), "pass")).toEqual([null, null, 1]);
});

test("a series' own states override the answer's", () => {
  const calls = series({ pass: [0, 0, 0] }, ["complete", "incomplete", "complete"]);
  expect(valuesOf(answer(["incomplete", "incomplete", "incomplete"]), calls, "pass")).toEqual([0, null, 0]);
});

test.each([
  ["a dip that the missing seconds explain is not drawn", 7, null],
  ["a rise is drawn", 900, 90],
  ["a real fall is drawn", 2, 0.2],
])("in the point that is still being collected, %s", (_, calls, drawn) => {
  expect(valuesOf(answer(undefined, iso(15)), series({ pass: [10, calls, 10] }), "pass")).toEqual([1, drawn, null]);
});

test("the point that is still being collected keeps its peak", () => {
  expect(valuesOf(answer(undefined, iso(15)), series({ peak_pass: [9, 7, 1] }), "peak_pass")).toEqual([9, 7, null]);
});

test("there is no response time without finished calls", () => {
  expect(valuesOf(answer(), series({ rt: [7, 0, 0], success: [1, 0, 1] }), "rt")).toEqual([7, null, 0]);
});

test("only adjacent incomplete points are merged", () => {
  expect(incompleteRanges(grid, ["unknown", "incomplete", "provisional"])).toEqual([{ from: 0, to: 20 }]);
  expect(incompleteRanges(grid, ["unknown", "complete", "incomplete"])).toEqual([
    { from: 0, to: 10 },
    { from: 20, to: 25 },
  ]);
});

test("earlier values with a longer step cover several points, and none past their end", () => {
  expect(overlay(grid, { from: -100, to: -80, starts: [-100], ends: [-80] }, [7], 100)).toEqual([7, 7, null]);
});
