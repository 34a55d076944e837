import { useState } from "preact/hooks";
import { Card } from "../components/Card";
import { Check } from "../components/fields";
import { amount, shortTime } from "../text/format";
import { t } from "../text/translate";
import { type MachineNames, reasonsIn } from "./coverage";
import { type Line, Plot } from "./Plot";
import {
  type Answer,
  type Grid,
  gridOf,
  incompleteRanges,
  indexAt,
  isLive,
  overlay,
  pointOf,
  shifted,
  statesOf,
  type Values,
} from "./points";
import { cursor, Hatching, type Mark, PeakText, Reasons, Shading, Timeline } from "./Timeline";

export const WEEK = 7 * 86400;

function Swatch({ of }: { of: Line }) {
  return (
    <svg class="swatch" viewBox="0 0 18 4" aria-hidden="true">
      <path d="M0 2h18" stroke-dasharray={of.dash?.join(" ")} style={{ stroke: `var(--${of.colour})` }} />
    </svg>
  );
}

const valueText = (value?: number | null) => (value == null ? "–" : amount(value));

interface LegendProps {
  grid: Grid;
  lines: Line[];
  /** The index of the newest point with traffic data, or -1. */
  newest: number;
  isolated?: string;
  onChoose: (label?: string) => void;
}

const lastKnown = (values: Values, upTo = Infinity) => values.findLastIndex((value, i) => value !== null && i <= upTo);

/** Shows the values at the cursor or else the newest ones, with their time. A click on a line hides the others. */
function Legend({ grid, lines, newest, isolated, onChoose }: LegendProps) {
  const index = cursor.value === undefined ? newest : indexAt(grid, cursor.value);
  const time = (i: number) => i >= 0 && <time>{shortTime(pointOf(grid, i).from)}</time>;
  const value = ({ values }: Line) => {
    const own = cursor.value === undefined ? lastKnown(values, index) : index;
    return (
      <>
        <b>{valueText(values[own])}</b>
        {own !== index && time(own)}
      </>
    );
  };
  return (
    <div class="legend">
      {time(index)}
      {lines.map((line) => (
        <button
          type="button"
          key={line.label}
          aria-pressed={line.label === isolated}
          onClick={() => onChoose(line.label === isolated ? undefined : line.label)}
        >
          <Swatch of={line} />
          <span class="cut">{line.label}</span>
          {value(line)}
        </button>
      ))}
    </div>
  );
}

function LiveNote({ of }: { of?: Answer["points"][number] }) {
  if (of?.state === "incomplete") return <Reasons of={[t("read live from {collected} of {expected} machines", { ...of })]} />;
  return <p class="muted">{of?.collected ? t("Read live, and provisional") : t("Not read yet")}</p>;
}

interface ChartProps {
  title: string;
  unit: string;
  answer: Answer;
  lines: Line[];
  /** The answer for one week earlier, and the values of it to lay over the lines. */
  lastWeek?: { answer: Answer; values: Values };
  marks?: Mark[];
  nameOf?: MachineNames;
}

export function Chart({ title, unit, answer, lines: own, lastWeek, marks, nameOf }: ChartProps) {
  const [chosen, setChosen] = useState<string>();
  const [withPeaks, setWithPeaks] = useState(true);
  const grid = gridOf(answer);
  const lines = own.map((line) => (withPeaks ? line : { ...line, peaks: undefined }));
  if (lastWeek) {
    lines.push({
      label: t("Last week"),
      values: overlay(grid, gridOf(lastWeek.answer), lastWeek.values, WEEK),
      colour: "muted",
      dash: [4, 4],
    });
  }
  const earlierGaps = (lastWeek ? incompleteRanges(gridOf(lastWeek.answer), statesOf(lastWeek.answer)) : [])
    .map((range) => shifted(range, WEEK))
    .filter(({ from, to }) => from < grid.to && grid.from < to);
  const newest = Math.max(...own.map((line) => (line.limit ? -1 : lastKnown(line.values))));
  const isolated = lines.find((line) => line.label === chosen);
  const drawn = isolated ? [isolated] : lines;
  // Last week's points can be longer, and each is hatched as a whole.
  const earlierReasons = (earlier: Answer, index: number) => {
    const [earlierGrid, point] = [gridOf(earlier), shifted(pointOf(grid, index), -WEEK)];
    const covering = indexAt(earlierGrid, (point.from + point.to) / 2);
    return covering < 0 ? [] : reasonsIn(earlier.coverage, pointOf(earlierGrid, covering), nameOf);
  };
  const describe = (index: number) => (
    <>
      {drawn.map((line) => (
        <p class="value">
          <Swatch of={line} />
          <span class="cut grow">{line.label}</span>
          <b>{valueText(line.values[index])}</b>
          {line.peaks && <PeakText of={line.peaks.values[index]} />}
        </p>
      ))}
      <Reasons of={reasonsIn(answer.coverage, pointOf(grid, index), nameOf)} />
      {isLive(answer, pointOf(grid, index)) && <LiveNote of={answer.points[index]} />}
      {lastWeek && <Reasons lastWeek of={earlierReasons(lastWeek.answer, index)} />}
    </>
  );
  const peaksChoice = own.some((line) => line.peaks) && <Check label={t("Peak seconds")} checked={withPeaks} onChange={setWithPeaks} />;
  return (
    <Card title={title} note={unit} actions={peaksChoice}>
      <div class="plot">
        <Plot grid={grid} lines={drawn} />
        <div class="area">
          <Shading grid={grid} from={answer.liveFrom} />
          <Hatching grid={grid} ranges={incompleteRanges(grid, statesOf(answer))} />
          <div class="earlier">
            <Hatching grid={grid} ranges={earlierGaps} />
          </div>
          <Timeline name={title} grid={grid} marks={marks} describe={describe} peaksAt={() => drawn.map((line) => line.peaks)} />
        </div>
      </div>
      <Legend grid={grid} lines={lines} newest={newest} isolated={isolated?.label} onChoose={setChosen} />
    </Card>
  );
}
