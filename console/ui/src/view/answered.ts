// The node widens an old range to whole hours, and ends one at the present. This holds what the page's figures are for.
import { computed, signal } from "@preact/signals";
import { now, TICK_SECONDS } from "./clock";
import { type Range, range, rangeKey } from "./location";

interface Answered {
  /** The rangeKey at the time of the request. */
  key: string;
  asked: Range;
  given: Range;
}

export const answered = signal<Answered>();

/** The page's idea of the node's clock can be this far ahead, which is not worth a notice. */
const CLOCK_SLACK_SECONDS = 2 * TICK_SECONDS;

/** How the answer on show differs from the chosen range, if it does. */
export const adjustment = computed(() => {
  if (answered.value?.key !== rangeKey.value) return undefined;
  const { asked, given } = answered.value;
  const [widened, cut] = [given.from < asked.from || given.to > asked.to, given.to < asked.to - CLOCK_SLACK_SECONDS];
  return widened || cut ? { given, widened, cut } : undefined;
});

/** The range that the picker shows, and that moving and zooming start from. */
export const shownRange = computed(() => adjustment.value?.given ?? range.value);

export const notBegun = computed(() => range.value.from >= now.value);

/** The range of the figures on show, while those of a newly chosen range are loading. */
export const previousRange = computed(() => (answered.value?.key === rangeKey.value ? undefined : answered.value?.given));
