import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { amount, count, milliseconds, shortTime } from "../text/format";
import { t } from "../text/translate";
import { isDark } from "../view/preferences";
import { exactForKnown, hostNames, type MachineNames, reasonsIn } from "./coverage";
import { colourOf } from "./Plot";
import { peaksOf } from "./peaks";
import {
  type Answer,
  type Grid,
  gridOf,
  highest,
  incompleteRanges,
  isIncomplete,
  pointOf,
  type Series,
  statesOf,
  type Values,
  valuesOf,
} from "./points";
import { Hatching, PeakText, Reasons, Timeline } from "./Timeline";

const FIRST_ROWS = 12;
const STRIP_PIXELS = 1200;

function Strip({ grid, values, top, colour }: { grid: Grid; values: Values; top: number; colour: string }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    const context = canvas.current?.getContext("2d");
    if (!context) return;
    const x = (time: number) => Math.round((STRIP_PIXELS * (time - grid.from)) / (grid.to - grid.from));
    context.clearRect(0, 0, STRIP_PIXELS, 1);
    context.fillStyle = colourOf(colour);
    values.forEach((value, i) => {
      if (!value) return;
      const { from, to } = pointOf(grid, i);
      context.globalAlpha = 0.12 + 0.88 * (value / top) ** 1.5;
      context.fillRect(x(from), 0, x(to) - x(from), 1);
    });
  }, [values, top, colour, isDark.value]);
  return <canvas ref={canvas} width={STRIP_PIXELS} height={1} />;
}

/** A machine has no total if it lacks data and no call of it was collected, and no response time without finished calls. */
function totalOf({ total, states }: Series, measure: string) {
  const known = measure === "rt" ? total.success : total.pass || total.block || total.success || !states?.some(isIncomplete);
  return known ? total[measure] : undefined;
}

interface HeatMapProps {
  /** Has one series for each machine. */
  answer: Answer;
  /** The measure to draw. theme.css has a colour of the same name. */
  measure: string;
  unit: string;
  nameOf: MachineNames;
  linkTo: (machine: string) => string;
  chosen?: string;
}

/** One row for each machine, with its total, sorted by that total. Counts are coloured by their peaks, so that a short burst shows. */
export function HeatMap({ answer, measure, unit, nameOf: nameNow, linkTo, chosen }: HeatMapProps) {
  // The answer also names the machines that have left since.
  const nameOf = useMemo<MachineNames>(() => {
    const names = hostNames(answer.series.map(({ machine = "", hostname }) => ({ address: machine, hostname })));
    return (address) => names.get(address) || nameNow(address);
  }, [answer, nameNow]);
  const [all, setAll] = useState(false);
  const grid = gridOf(answer);
  const ranked = useMemo(
    () =>
      answer.series
        .map((series) => {
          const [values, peaks] = [valuesOf(answer, series, measure), measure === "rt" ? undefined : peaksOf(answer, series, measure)];
          const total = totalOf(series, measure);
          return { series, machine: series.machine ?? "", total, values, peaks, coloured: peaks?.values ?? values };
        })
        .sort((a, b) => (b.total ?? -1) - (a.total ?? -1) || nameOf(a.machine).localeCompare(nameOf(b.machine))),
    [answer, measure, nameOf],
  );
  const rows = all ? ranked : ranked.filter((row, i) => i < FIRST_ROWS || row.machine === chosen);
  const top = highest(ranked.map((row) => highest(row.coloured)));
  const rowAt = (height: number) => rows[Math.min(Math.max(Math.floor(height * rows.length), 0), rows.length - 1)];
  const totalText = (series: Series, total?: number) => {
    if (total === undefined) return "–";
    if (measure === "rt") return milliseconds(total);
    return series.states?.some(isIncomplete) && !exactForKnown(answer.coverage) ? `≥ ${count(total)}` : count(total);
  };
  const describe = (index: number, height: number) => {
    const row = rowAt(height);
    const value = row?.values[index];
    return (
      row && (
        <>
          <p class="value">
            <span class="cut grow">{nameOf(row.machine)}</span>
            <b>{value == null ? "–" : `${amount(value)} ${unit}`}</b>
            <PeakText of={row.peaks?.values[index]} />
          </p>
          <Reasons of={reasonsIn(answer.coverage, pointOf(grid, index), nameOf, row.machine)} />
        </>
      )
    );
  };
  return (
    <>
      <div class="heatmap">
        <ol>
          {rows.map(({ machine, series, total }) => (
            <li key={machine}>
              <a class="cut" href={linkTo(machine)} title={machine} aria-current={machine === chosen ? "true" : undefined}>
                {nameOf(machine)}
              </a>
              <b>{totalText(series, total)}</b>
            </li>
          ))}
        </ol>
        <div class="strips">
          {rows.map(({ machine, series, coloured }) => (
            <div key={machine} class="strip">
              <Strip grid={grid} values={coloured} top={top} colour={measure} />
              <Hatching grid={grid} ranges={incompleteRanges(grid, statesOf(answer, series))} />
            </div>
          ))}
          <Timeline name={t("By machine")} grid={grid} describe={describe} peaksAt={(height) => [rowAt(height)?.peaks]} />
        </div>
        <div class="scale muted">
          <span>{shortTime(grid.from)}</span>
          <span class="row">
            0 <i style={{ "--colour": `var(--${measure})` }} /> {amount(top)} {unit}
          </span>
          <span>{shortTime(grid.to)}</span>
        </div>
      </div>
      {rows.length < ranked.length && (
        <button type="button" class="more" onClick={() => setAll(true)}>
          {t("Show all {n} machines", { n: ranked.length })}
        </button>
      )}
    </>
  );
}
