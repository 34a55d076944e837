import { useLayoutEffect } from "preact/hooks";
import { type Remote, useRanged } from "../api/remote";
import { answered } from "../view/answered";
import { type Range, rangeKey, secondOf } from "../view/location";

/** Like useRanged, for the one request that gives a page its figures. The page then says which range was answered. */
export function useFigures<T extends { from: string; to: string }>(
  load: (range: Range, signal: AbortSignal) => Promise<T>,
  options: Parameters<typeof useRanged>[1],
): Remote<T> {
  const { data, ...remote } = useRanged(async (asked, signal) => {
    const key = rangeKey.peek();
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
