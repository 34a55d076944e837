import type { Schemas } from "../api/client";
import { type Range, secondOf } from "../view/location";

/** The points from liveFrom on are live seconds, which have all that was read of them. */
export type Answer = Schemas["Chart"] & { liveFrom?: number };
export type Series = Schemas["Series"];
/** null is "not known", and is never drawn. */
export type Values = (number | null)[];

/** The start and end of each point of an answer, in Unix seconds. */
export interface Grid extends Range {
  starts: number[];
  ends: number[];
}

export function gridOf(answer: Answer): Grid {
  const [from, to] = [secondOf(answer.from), secondOf(answer.to)];
  return { from, to, starts: answer.times, ends: answer.times.map((_, i) => answer.times[i + 1] ?? to) };
}

export const pointOf = (grid: Grid, i: number): Range => ({ from: grid.starts[i] ?? grid.from, to: grid.ends[i] ?? grid.to });
export const midpoints = (grid: Grid) => grid.starts.map((start, i) => (start + pointOf(grid, i).to) / 2);

/** The index of the point that contains the time, or -1. */
export const indexAt = (grid: Grid, time: number) => (time < grid.to ? grid.starts.findLastIndex((start) => start <= time) : -1);

export const isIncomplete = (state?: string) => state === "incomplete" || state === "unknown";
export const statesOf = (answer: Answer, series?: Series) => series?.states ?? answer.points.map((point) => point.state);

export const provisionalFromOf = ({ coverage }: Answer) => (coverage.provisionalFrom ? secondOf(coverage.provisionalFrom) : Infinity);
export const isLive = ({ liveFrom = Infinity }: Answer, point: Range) => point.from >= liveFrom;

const SUMS = new Set(["pass", "block", "success", "exception"]);
/** While no more than this share of a point is still being collected, its rate is near enough. */
const MAX_PROVISIONAL_SHARE = 0.05;

/**
 * The values to draw. Counts become rates per second, and a zero that may mean "not collected" becomes null.
 * The point that is still being collected is left out only if it shows a dip that its missing seconds can explain.
 */
export function valuesOf(answer: Answer, series: Series | undefined, measure: string): Values {
  const grid = gridOf(answer);
  const storedUntil = provisionalFromOf(answer);
  let previous = 0;
  return statesOf(answer, series).map((state, i) => {
    const { from, to } = pointOf(grid, i);
    const provisionalFrom = isLive(answer, { from, to }) ? Infinity : storedUntil;
    const value = series?.values[measure]?.[i] ?? null;
    if (value === null || (value === 0 && isIncomplete(state)) || from >= provisionalFrom) return null;
    if (measure === "rt" && series?.values.success?.[i] === 0) return null;
    if (!SUMS.has(measure)) return value;
    const [rate, atMost] = [value / (to - from), value / (Math.min(to, provisionalFrom) - from)];
    if (to - provisionalFrom > MAX_PROVISIONAL_SHARE * (to - from) && rate < previous && previous <= atMost) return null;
    previous = rate;
    return rate;
  });
}

/** Maps values from a grid that is offset seconds earlier onto this grid. The steps of the two may differ. */
export function overlay(grid: Grid, earlier: Grid, values: Values, offset: number): Values {
  return midpoints(grid).map((time) => values[indexAt(earlier, time - offset)] ?? null);
}

/** The time ranges of the incomplete points, with adjacent ones merged. */
export function incompleteRanges(grid: Grid, states: string[]): Range[] {
  const ranges: Range[] = [];
  states.forEach((state, i) => {
    if (!isIncomplete(state)) return;
    const [point, last] = [pointOf(grid, i), ranges.at(-1)];
    if (last?.to === point.from) last.to = point.to;
    else ranges.push(point);
  });
  return ranges;
}

export const shifted = ({ from, to }: Range, seconds: number): Range => ({ from: from + seconds, to: to + seconds });

export const highest = (values: Values) => values.reduce<number>((max, value) => Math.max(max, value ?? 0), 0);
