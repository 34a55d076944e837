// A point of many seconds has a mean, which hides a short burst, and a peak: its highest second.
import { loadSeries } from "../metrics/series";
import { type Range, rangeKey, showRange } from "../view/location";
import { zoomTo } from "../view/zoom";
import { type Answer, type Grid, gridOf, highest, pointOf, type Series, type Values, valuesOf } from "./points";

export interface Peaks {
  values: Values;
  /** Asks for the same peaks in a shorter range. */
  within: (range: Range, signal: AbortSignal) => Promise<{ grid: Grid; values: Values }>;
}

/** The measures to ask for, with their peaks. */
export const withPeaks = (...measures: string[]) => measures.flatMap((measure) => [measure, `peak_${measure}`]);

const SEARCH_POINTS = 120;
/** The length of the range that is shown around a peak. */
const AROUND_SECONDS = 60;

/** A measure's peaks. Points of one second have none, since each is its own. */
export function peaksOf(answer: Answer, series: Series | undefined, measure: string): Peaks | undefined {
  if (!series || answer.step === 1) return undefined;
  const name = `peak_${measure}`;
  const query = { app: answer.app, machine: series.machine, resource: [series.resource], measures: [name], points: SEARCH_POINTS };
  return {
    values: valuesOf(answer, series, name),
    within: async (range, signal) => {
      const closer = await loadSeries(range, query, signal);
      return { grid: gridOf(closer), values: closer.series[0]?.values[name] ?? [] };
    },
  };
}

/** The point with the highest peak above zero among those that touch the range. */
export function highestPeak(grid: Grid, all: Peaks[], near: Range): { peaks: Peaks; point: Range } | undefined {
  let [best, top]: [ReturnType<typeof highestPeak>, number] = [undefined, 0];
  for (const peaks of all) {
    peaks.values.forEach((value, i) => {
      const point = pointOf(grid, i);
      if (value !== null && value > top && point.from <= near.to && near.from < point.to) [best, top] = [{ peaks, point }, value];
    });
  }
  return best;
}

const lengthOf = ({ from, to }: Range) => to - from;

/** Narrows a point down to its peak's second, or to its hour where only hours are kept. */
export async function locatePeak(peaks: Peaks, point: Range, signal: AbortSignal): Promise<Range> {
  if (lengthOf(point) <= 1) return point;
  // If the request fails, the point is the best that is known. The page for that range then reports the failure.
  const closer = await peaks.within(point, signal).catch(() => undefined);
  const top = highest(closer?.values ?? []);
  if (!closer || top === 0) return point;
  const part = pointOf(closer.grid, closer.values.indexOf(top));
  return lengthOf(part) < lengthOf(point) ? locatePeak(peaks, part, signal) : point;
}

/** Shows the time around a point's peak, unless it is aborted or another range is chosen first. */
export async function zoomToPeak(peaks: Peaks, point: Range, signal: AbortSignal) {
  const key = rangeKey.peek();
  const found = await locatePeak(peaks, point, signal);
  if (signal.aborted || rangeKey.peek() !== key) return;
  if (lengthOf(found) > AROUND_SECONDS) showRange(found);
  else zoomTo(found.from, AROUND_SECONDS);
}
