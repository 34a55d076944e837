import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { amount, dateTime } from "../text/format";
import { zone } from "../view/location";
import { isDark } from "../view/preferences";
import type { Peaks } from "./peaks";
import { type Grid, highest, midpoints, type Values } from "./points";

export interface Line {
  label: string;
  values: Values;
  /** Drawn as a fainter line above the values. */
  peaks?: Peaks;
  /** The name of a colour in theme.css. */
  colour: string;
  dash?: number[];
  filled?: boolean;
  /** A limit is drawn in steps, and does not stretch the axis if the traffic is far below it. */
  limit?: boolean;
}

/** These must match charts.css, which places the timeline over the plotting area. RIGHT has room for half a label of the time axis. */
const [HEIGHT, TOP, RIGHT, BOTTOM, LEFT] = [190, 14, 26, 26, 48];
const MAX_LIMIT_TO_TRAFFIC = 4;

export const colourOf = (name: string) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function tickLabel(second: number, interval: number): string {
  const text = dateTime(second);
  if (interval >= 28 * 86400) return text.slice(0, 7);
  if (interval >= 86400 || text.endsWith("00:00:00")) return text.slice(5, 10);
  return text.slice(11, interval >= 60 ? 16 : 19);
}

/** A value between two unknown ones has no line, so it needs a dot. */
function isolatedPoints(plot: uPlot, series: number): number[] {
  const values = Array.from(plot.data[series] ?? []);
  return values.flatMap((value, i) => (value != null && values[i - 1] == null && values[i + 1] == null ? [i] : []));
}

function axisTop(lines: Line[]): number {
  const topOf = (line: Line) => Math.max(highest(line.values), highest(line.peaks?.values ?? []));
  const top = (limit: boolean) => highest(lines.filter((line) => Boolean(line.limit) === limit).map(topOf));
  const [traffic, limit] = [top(false), top(true)];
  return 1.08 * (limit <= MAX_LIMIT_TO_TRAFFIC * traffic ? Math.max(traffic, limit) : traffic) || 1;
}

function options(lines: Line[], width: number, latest: () => { grid: Grid; lines: Line[] }): uPlot.Options {
  const axis = {
    stroke: colourOf("muted"),
    font: `11px ${getComputedStyle(document.body).fontFamily}`,
    grid: { stroke: colourOf("grid"), width: 1 },
    ticks: { show: false },
  };
  return {
    width,
    height: HEIGHT,
    padding: [TOP, RIGHT, 0, 0],
    cursor: { show: false },
    legend: { show: false },
    select: { show: false, left: 0, top: 0, width: 0, height: 0 },
    tzDate: (second) => uPlot.tzDate(new Date(second * 1000), zone.peek()),
    scales: { x: { range: () => [latest().grid.from, latest().grid.to] }, y: { range: () => [0, axisTop(latest().lines)] } },
    axes: [
      { ...axis, size: BOTTOM, space: 72, values: (_, ticks, _axis, _space, interval) => ticks.map((tick) => tickLabel(tick, interval)) },
      { ...axis, size: LEFT, space: 32, values: (_, ticks) => ticks.map(amount) },
    ],
    series: [
      {},
      ...lines.map((line) => ({
        stroke: `${colourOf(line.colour)}99`,
        width: 1,
        points: { show: false, filter: isolatedPoints, size: 4 },
      })),
      ...lines.map((line) => ({
        stroke: colourOf(line.colour),
        fill: line.filled ? `${colourOf(line.colour)}22` : undefined,
        width: 1.5,
        dash: line.dash?.map((length) => length * devicePixelRatio),
        paths: line.limit ? uPlot.paths.stepped?.({ align: 1 }) : undefined,
        points: { show: false, filter: isolatedPoints, size: 4, fill: colourOf(line.colour) },
      })),
    ],
  };
}

/** Draws lines and axes. Timeline handles the mouse and the keyboard. */
export function Plot({ grid, lines }: { grid: Grid; lines: Line[] }) {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const latest = useRef({ grid, lines });
  latest.current = { grid, lines };
  const styleKey = JSON.stringify([isDark.value, zone.value, lines.map(({ colour, dash }) => [colour, dash])]);

  useLayoutEffect(() => {
    const element = box.current;
    if (!element) return;
    const created = new uPlot(
      options(lines, element.clientWidth, () => latest.current),
      undefined,
      element,
    );
    const resizing = new ResizeObserver(
      () => created.width !== element.clientWidth && created.setSize({ width: element.clientWidth, height: HEIGHT }),
    );
    resizing.observe(element);
    plot.current = created;
    return () => {
      resizing.disconnect();
      created.destroy();
    };
  }, [styleKey]);
  useLayoutEffect(() => {
    const peaks = lines.map((line) => line.peaks?.values ?? line.values.map(() => null));
    plot.current?.setData([midpoints(grid), ...peaks, ...lines.map((line) => line.values)]);
  }, [styleKey, grid, lines]);
  return <div ref={box} class="canvas" />;
}
