import { type Answer, gridOf, highest, incompleteRanges, type Series, statesOf, type Values, valuesOf } from "./points";
import { Hatching } from "./Timeline";

/** The query parameters for a sparkline's series. */
export const SPARK = { points: 60, measures: ["pass", "peak_pass", "peak_block"] };

function path(values: Values, top: number): string {
  const [x, y] = [(i: number) => (100 * (i + 0.5)) / values.length, (value: number) => 23 - (22 * value) / top];
  return values
    .map((value, i) => (value === null ? "" : `${values[i - 1] == null ? "M" : "L"}${x(i).toFixed(1)} ${y(value).toFixed(1)}`))
    .join("");
}

/** Draws passed calls as a line under their peaks, and the peaks of blocked calls as bars. Screen readers skip it, since the row has the numbers. */
export function Sparkline({ answer, series }: { answer?: Answer; series?: Series }) {
  if (!answer || !series) return <div class="sparkline" />;
  const values = (measure: string) => valuesOf(answer, series, measure);
  const [passed, peaks, blocked] = [values("pass"), values("peak_pass"), values("peak_block")];
  const top = highest([...peaks, ...blocked]) || 1;
  const width = 100 / blocked.length;
  const bars = blocked.map((value, i) =>
    value ? `M${(i * width).toFixed(1)} 24v${-Math.max(2, (22 * value) / top).toFixed(1)}h${width.toFixed(1)}V24` : "",
  );
  const grid = gridOf(answer);
  return (
    <div class="sparkline">
      <Hatching grid={grid} ranges={incompleteRanges(grid, statesOf(answer))} />
      <svg viewBox="0 0 100 24" preserveAspectRatio="none" aria-hidden="true">
        <path class="blocked" d={bars.join("")} />
        <path class="passed peaks" d={path(peaks, top)} />
        <path class="passed" d={path(passed, top)} />
      </svg>
    </div>
  );
}
