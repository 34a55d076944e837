import { useLayoutEffect } from "preact/hooks";
import { type Remote, useRanged } from "../api/remote";
import { answered } from "../view/answered";
import { TICK_SECONDS } from "../view/clock";
import { liveSpan, type Range, rangeKey, secondOf } from "../view/location";

/** Like useRanged, for the one request that gives a page its figures. The page then says which range was answered. */
export function useFigures<T extends { from: string; to: string }>(
  load: (range: Range, signal: AbortSignal) => Promise<T>,
  options: Parameters<typeof useRanged>[1],
  adjust = (chosen: Range) => chosen,
): Remote<T> {
  const { data, ...remote } = useRanged(async (chosen, signal) => {
    const [key, asked] = [rangeKey.peek(), adjust(chosen)];
    const answer = await load(asked, signal);
    return { answer, ranges: { key, asked, given: { from: secondOf(answer.from), to: secondOf(answer.to) } } };
  }, options);
  useLayoutEffect(() => {
    if (!data) return;
    answered.value = data.ranges;
    return () => {
      if (answered.peek() === data.ranges) answered.value = undefined;
    };
  }, [data]);
  return { ...remote, data: data?.answer };
}

/** Moves a live range back to a multiple of the tick. All consoles then ask for the same one, which the node reads once. */
export function onTheTick({ from, to }: Range): Range {
  const past = liveSpan.peek() ? to % TICK_SECONDS : 0;
  return { from: from - past, to: to - past };
}

/** useFigures for a request about all apps. */
export const useFleetFigures: typeof useFigures = (load, options) => useFigures(load, options, onTheTick);
