import { shownRange } from "./answered";
import { serverNow } from "./clock";
import { followClock, liveSpan, showRange } from "./location";

const MIN_SECONDS = 10;
const MAX_SECONDS = 3660 * 86400;

/** Shows a range of this length around the centre, moved back if it would end in the future. */
export function zoomTo(centre: number, seconds: number) {
  const span = Math.round(Math.min(Math.max(seconds, MIN_SECONDS), MAX_SECONDS));
  const to = Math.min(Math.round(centre + span / 2), serverNow());
  showRange({ from: to - span, to });
}

/** Doubles the range, up to the longest that the page can show. */
export function zoomOut(longest = MAX_SECONDS) {
  const { from, to } = shownRange.value;
  if (liveSpan.value) followClock(Math.min(2 * liveSpan.value, longest));
  else zoomTo((from + to) / 2, Math.min(2 * (to - from), longest));
}

/** Moves the range by half its length. */
export function pan(direction: -1 | 1) {
  const { from, to } = shownRange.value;
  zoomTo((from + to + direction * (to - from)) / 2, to - from);
}
