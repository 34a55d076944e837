import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { amount, dateTime, period, shortTime } from "../text/format";
import { t } from "../text/translate";
import type { Range } from "../view/location";
import { zoomOut, zoomTo } from "../view/zoom";
import { highestPeak, type Peaks, zoomToPeak } from "./peaks";
import { type Grid, indexAt, pointOf } from "./points";

/** The time under the cursor, which all charts share. */
export const cursor = signal<number | undefined>(undefined);

/** Something that happened at one time, or began then. */
export interface Mark {
  time: number;
  /** When it ended, if it lasted. It is Infinity while it goes on. */
  until?: number;
  kind: "rule" | "start" | "stop" | "alert";
  text: string;
}

export const GLYPHS = { rule: "◆", start: "▲", stop: "▼", alert: "●" };

const SHORTEST_DRAG_PIXELS = 6;
/** A second click within this time makes a double click, which zooms out. */
const DOUBLE_CLICK_MS = 300;
/** A mark counts as under the cursor within this share of the width. */
const MARK_HOVER_SHARE = 0.012;

const share = ({ from, to }: Range, time: number) => Math.min(Math.max((time - from) / (to - from), 0), 1);
const left = (grid: Range, time: number) => ({ left: `${100 * share(grid, time)}%` });
const band = (grid: Range, { from, to }: Range) => ({ ...left(grid, from), width: `${100 * (share(grid, to) - share(grid, from))}%` });

export function Hatching({ grid, ranges }: { grid: Range; ranges: Range[] }) {
  return (
    <>
      {ranges.map((range) => (
        <div class="hatched" style={band(grid, range)} />
      ))}
    </>
  );
}

/** Marks the time from which the points are live. */
export function Shading({ grid, from }: { grid: Range; from?: number }) {
  return from === undefined ? null : <div class="provisional" style={band(grid, { from, to: grid.to })} />;
}

const LISTED_MARKS = 5;

/** Alerts come first, so that a deployment's many marks cannot push them out. */
function MarkTexts({ of }: { of: Mark[] }) {
  const listed = of.toSorted((a, b) => Number(b.kind === "alert") - Number(a.kind === "alert")).slice(0, LISTED_MARKS);
  return (
    <>
      {listed.map((mark) => (
        <p>{`${GLYPHS[mark.kind]} ${shortTime(mark.time)} ${mark.text}`}</p>
      ))}
      {of.length > LISTED_MARKS && <p class="muted">{t("and {n} more", { n: of.length - LISTED_MARKS })}</p>}
    </>
  );
}

interface TimelineProps {
  name: string;
  grid: Grid;
  marks?: Mark[];
  /** Returns the tooltip for a point. height is the pointer's position, from 0 at the top to 1 at the bottom. */
  describe: (index: number, height: number) => ComponentChildren;
  /** Returns the peaks that a click at this height can zoom to. */
  peaksAt: (height: number) => (Peaks | undefined)[];
}

/** A transparent layer over a plot, with the cursor, the tooltip, the marks and zooming. */
export function Timeline({ name, grid, marks = [], describe, peaksAt }: TimelineProps) {
  const [height, setHeight] = useState<number>();
  const [dragFrom, setDragFrom] = useState<number>();
  const span = grid.to - grid.from;
  const time = cursor.value;
  const index = time === undefined ? -1 : indexAt(grid, time);
  const point = pointOf(grid, index);
  const inRange = marks.filter((mark) => (mark.until ?? mark.time) >= grid.from && mark.time <= grid.to);

  const peaks = peaksAt(height ?? 0).filter((one) => one !== undefined);
  const search = useRef<AbortController>(null);
  const stopSearch = () => search.current?.abort();
  useEffect(() => stopSearch, []);
  const findPeak = (near: Range, delay: number) => {
    stopSearch();
    search.current = new AbortController();
    const [found, { signal }] = [highestPeak(grid, peaks, near), search.current];
    if (found) setTimeout(() => signal.aborted || zoomToPeak(found.peaks, found.point, signal), delay);
  };
  /** Where a finger last tapped. The first tap shows the tooltip, and a second one there zooms. */
  const tapped = useRef<number>(null);

  const follow = (event: PointerEvent & { currentTarget: HTMLElement }) => {
    const box = event.currentTarget.getBoundingClientRect();
    setHeight((event.clientY - box.top) / box.height);
    cursor.value = grid.from + span * Math.min(Math.max((event.clientX - box.left) / box.width, 0), 0.9999);
    return { at: cursor.value, secondsPerPixel: span / box.width };
  };
  const leave = () => {
    setHeight(undefined);
    setDragFrom(undefined);
    tapped.current = null;
    cursor.value = undefined;
  };
  useEffect(() => leave, []);
  const step = (to: number) => {
    const target = pointOf(grid, Math.min(Math.max(to, 0), grid.starts.length - 1));
    setHeight(0);
    cursor.value = (target.from + target.to) / 2;
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const [here, stride] = [index < 0 ? grid.starts.length : index, event.shiftKey ? 10 : 1];
    const zoomIn = () => zoomTo(time ?? grid.to - span / 2, span / 2);
    const act = {
      ArrowLeft: () => step(here - stride),
      ArrowRight: () => step(here + stride),
      Home: () => step(0),
      End: () => step(Infinity),
      "+": zoomIn,
      "=": zoomIn,
      "-": () => zoomOut(),
      Enter: () => index >= 0 && findPeak({ from: point.from, to: point.from }, 0),
      Escape: leave,
    }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  };

  return (
    <div
      class="timeline"
      role="slider"
      tabIndex={0}
      aria-label={t("{name}: arrow keys move the cursor, + and - zoom, Enter zooms to the peak", { name })}
      aria-valuemin={grid.from}
      aria-valuemax={grid.to}
      aria-valuenow={point.from}
      aria-valuetext={dateTime(point.from)}
      onPointerMove={follow}
      onPointerDown={(event) => {
        if (event.button !== 0) return;
        stopSearch();
        event.currentTarget.setPointerCapture(event.pointerId);
        setDragFrom(follow(event).at);
      }}
      onPointerUp={(event) => {
        const { at, secondsPerPixel } = follow(event);
        const dragged = Math.abs(at - (dragFrom ?? at));
        const reach = SHORTEST_DRAG_PIXELS * secondsPerPixel;
        const confirmed = event.pointerType === "mouse" || Math.abs(at - (tapped.current ?? Infinity)) < 2 * reach;
        if (dragged >= reach) zoomTo((at + (dragFrom ?? at)) / 2, dragged);
        else if (dragFrom !== undefined && confirmed) findPeak({ from: at - reach, to: at + reach }, DOUBLE_CLICK_MS);
        tapped.current = at;
        setDragFrom(undefined);
      }}
      onPointerLeave={(event) => event.pointerType === "mouse" && leave()}
      onPointerCancel={leave}
      onBlur={leave}
      onDblClick={() => {
        stopSearch();
        zoomOut();
      }}
      onKeyDown={onKeyDown}
    >
      {inRange.map((mark) => (
        <div
          class={`mark ${mark.kind}`}
          style={band(grid, { from: mark.time, to: mark.until ?? mark.time })}
          data-glyph={mark.time < grid.from ? undefined : GLYPHS[mark.kind]}
        />
      ))}
      {time !== undefined && index >= 0 && (
        <>
          <div class="cursor" style={left(grid, time)} />
          {dragFrom !== undefined && (
            <div class="dragged" style={band(grid, { from: Math.min(dragFrom, time), to: Math.max(dragFrom, time) })} />
          )}
          {height !== undefined && (
            <div class={share(grid, time) > 0.5 ? "tooltip before" : "tooltip"} style={{ "--at": left(grid, time).left }} role="tooltip">
              <b>{point.to - point.from > 1 ? period(point.from, point.to) : dateTime(point.from)}</b>
              {describe(index, height)}
              {peaks.some((one) => one.values[index]) && <small class="muted">{t("Click to zoom to the peak")}</small>}
              <MarkTexts
                of={inRange.filter((mark) => Math.max(mark.time - time, time - (mark.until ?? mark.time)) < span * MARK_HOVER_SHARE)}
              />
            </div>
          )}
        </>
      )}
    </div>
  );
}

export function Reasons({ of, lastWeek }: { of: string[]; lastWeek?: boolean }) {
  return (
    <>
      {of.slice(0, 4).map((reason) => (
        <p class="reason">{lastWeek ? t("Last week is incomplete: {reason}", { reason }) : t("Incomplete: {reason}", { reason })}</p>
      ))}
    </>
  );
}

export function PeakText({ of }: { of?: number | null }) {
  return of == null ? null : <span class="peak muted">{t("peak {value}", { value: amount(of) })}</span>;
}
