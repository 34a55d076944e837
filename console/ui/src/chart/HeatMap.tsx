import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { amount, count, milliseconds, shortTime } from "../text/format";
import { t } from "../text/translate";
import { isDark } from "../view/preferences";
import { type MachineNames, reasonsIn } from "./coverage";
import { colourOf } from "./Plot";
import { type Answer, type Grid, gridOf, highest, incompleteRanges, pointOf, statesOf, type Values, valuesOf } from "./points";
import { Hatching, Reasons, Timeline } from "./Timeline";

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

/** One row for each machine, with its total, sorted by that total. */
export function HeatMap({ answer, measure, unit, nameOf, linkTo, chosen }: HeatMapProps) {
  const [all, setAll] = useState(false);
  const grid = gridOf(answer);
  const ranked = useMemo(
    () =>
      answer.series
        .map((series) => ({
          series,
          machine: series.machine ?? "",
          total: series.total[measure] ?? 0,
          values: valuesOf(answer, series, measure),
        }))
        .sort((a, b) => b.total - a.total || nameOf(a.machine).localeCompare(nameOf(b.machine))),
    [answer, measure, nameOf],
  );
  const rows = all ? ranked : ranked.filter((row, i) => i < FIRST_ROWS || row.machine === chosen);
  const top = highest(ranked.map((row) => highest(row.values)));
  const describe = (index: number, height: number) => {
    const row = rows[Math.min(Math.max(Math.floor(height * rows.length), 0), rows.length - 1)];
    const value = row?.values[index];
    return (
      row && (
        <>
          <p class="value">
            <span class="cut grow">{nameOf(row.machine)}</span>
            <b>{value == null ? "–" : `${amount(value)} ${unit}`}</b>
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
          {rows.map(({ machine, total }) => (
            <li key={machine}>
              <a class="cut" href={linkTo(machine)} title={machine} aria-current={machine === chosen ? "true" : undefined}>
                {nameOf(machine)}
              </a>
              <b>{measure === "rt" ? milliseconds(total) : count(total)}</b>
            </li>
          ))}
        </ol>
        <div class="strips">
          {rows.map(({ machine, series, values }) => (
            <div key={machine} class="strip">
              <Strip grid={grid} values={values} top={top} colour={measure} />
              <Hatching grid={grid} ranges={incompleteRanges(grid, statesOf(answer, series))} />
            </div>
          ))}
          <Timeline name={t("By machine")} grid={grid} describe={describe} />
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
