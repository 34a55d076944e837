import { expect, test } from "vitest";
import type { Range } from "../view/location";
import { highestPeak, locatePeak, type Peaks } from "./peaks";

function gridOver({ from, to }: Range, step: number) {
  const starts = Array.from({ length: (to - from) / step }, (_, i) => from + i * step);
  return { from, to, starts, ends: starts.map((start) => start + step) };
}

/** A steady 100 with one second of 2,000, from a node whose shortest step is finest. */
const burst = (second: number, finest: number): Peaks => ({
  values: [],
  within: async (range) => {
    const grid = gridOver(range, Math.max(finest, [1, 60, 3600].find((step) => range.to - range.from <= 120 * step) ?? 0));
    return { grid, values: grid.starts.map((start, i) => (start <= second && second < (grid.ends[i] ?? 0) ? 2000 : 100)) };
  },
});
const DAY = { from: 0, to: 86400 };
const { signal } = new AbortController();

test("a day is narrowed to its peak's second, or to its hour where only hours are kept", async () => {
  expect(await locatePeak(burst(7777, 1), DAY, signal)).toEqual({ from: 7777, to: 7778 });
  expect(await locatePeak(burst(7777, 3600), DAY, signal)).toEqual({ from: 7200, to: 10800 });
});

test("a click takes the highest peak near it, of any line, and none of zero", () => {
  const grid = gridOver({ from: 0, to: 40 }, 10);
  const [low, high] = [
    [9, 1, 2, 0],
    [1, 1, 5, null],
  ].map((values) => ({ values }) as Peaks);
  expect(highestPeak(grid, [low, high], { from: 12, to: 22 })).toEqual({ peaks: high, point: { from: 20, to: 30 } });
  expect(highestPeak(grid, [low, high], { from: 32, to: 38 })).toBeUndefined();
});
