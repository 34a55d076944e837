// The newest seconds come from a stream, and stand in for stored points for as long as those are provisional.
import type { Schemas } from "../api/client";
import { iso } from "../view/location";
import { type Answer, gridOf, provisionalFromOf } from "./points";

interface LiveSecond {
  tally: Schemas["Tally"];
  /** By resource, and then by measure. */
  values: Map<string, Map<string, number | undefined>>;
}

/** By Unix second. */
export type LiveSeconds = ReadonlyMap<number, LiveSecond>;

/** Stored seconds stay provisional for about a minute where a machine is idle. */
const KEPT_SECONDS = 120;

/** Adds a message's seconds, which replace those that came before. */
export function withMessage(before: LiveSeconds, { times, points, series }: Schemas["Live"]): LiveSeconds {
  const newest = times.at(-1);
  if (newest === undefined) return before;
  const seconds = new Map([...before].filter(([second]) => second > newest - KEPT_SECONDS));
  times.forEach((second, i) => {
    const at = (values: Record<string, number[] | null>) => new Map(Object.entries(values).map(([measure, all]) => [measure, all?.[i]]));
    const tally = points[i];
    if (tally) seconds.set(second, { tally, values: new Map(series.map(({ resource, values }) => [resource, at(values)])) });
  });
  return seconds;
}

const NOT_DELIVERED: Schemas["Tally"] = { state: "provisional", collected: 0, expected: 0 };

/** Replaces an answer's provisional points with live ones of a second each, from the first point that those can fill. */
export function withLive(answer: Answer, live: LiveSeconds): Answer {
  const [grid, provisionalFrom] = [gridOf(answer), provisionalFromOf(answer)];
  const [first, last] = [Math.min(...live.keys()), Math.max(...live.keys())];
  const replaced = grid.starts.findIndex((start, i) => start >= first && (grid.ends[i] ?? grid.to) > provisionalFrom);
  const [kept, liveFrom] = replaced < 0 ? [grid.starts.length, grid.to] : [replaced, grid.starts[replaced] ?? grid.to];
  // A stale answer can end long before the live seconds begin.
  if (last < liveFrom || last - liveFrom > KEPT_SECONDS) return answer;
  const to = Math.max(grid.to, last + 1);
  const seconds = Array.from({ length: to - liveFrom }, (_, i) => liveFrom + i);
  const joined = <T>(stored: T[] | null, of: (second?: LiveSecond) => T) => [
    ...(stored ?? []).slice(0, kept),
    ...seconds.map((second) => of(live.get(second))),
  ];
  return {
    ...answer,
    liveFrom,
    // The range keeps its length.
    from: iso(grid.from + to - grid.to),
    to: iso(to),
    times: [...grid.starts.slice(0, kept), ...seconds],
    points: joined(answer.points, (second) => second?.tally ?? NOT_DELIVERED),
    series: answer.series.map((series) => ({
      ...series,
      values: Object.fromEntries(
        Object.entries(series.values).map(([measure, stored]) => [
          measure,
          // A second is its own peak.
          joined(stored, (second) => second?.values.get(series.resource)?.get(measure.replace(/^peak_/, "")) ?? null),
        ]),
      ),
    })),
  };
}
