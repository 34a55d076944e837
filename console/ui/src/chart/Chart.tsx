import { useState } from "preact/hooks";
import { Card } from "../components/Card";
import { amount } from "../text/format";
import { type MachineNames, reasonsIn } from "./coverage";
import { type Line, Plot } from "./Plot";
import { type Answer, type Grid, gridOf, incompleteRanges, indexAt, pointOf, statesOf } from "./points";
import { cursor, Hatching, type Mark, Reasons, Timeline } from "./Timeline";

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
  isolated?: string;
  onChoose: (label?: string) => void;
}

/** Shows each line's value at the cursor, or its last value. A click on a line hides the others. */
function Legend({ grid, lines, isolated, onChoose }: LegendProps) {
  const time = cursor.value;
  return (
    <div class="legend">
      {lines.map((line) => (
        <button
          type="button"
          key={line.label}
          aria-pressed={line.label === isolated}
          onClick={() => onChoose(line.label === isolated ? undefined : line.label)}
        >
          <Swatch of={line} />
          <span class="cut">{line.label}</span>
          <b>{valueText(time === undefined ? line.values.findLast((value) => value !== null) : line.values[indexAt(grid, time)])}</b>
        </button>
      ))}
    </div>
  );
}

interface ChartProps {
  title: string;
  unit: string;
  answer: Answer;
  lines: Line[];
  marks?: Mark[];
  nameOf?: MachineNames;
}

export function Chart({ title, unit, answer, lines, marks, nameOf }: ChartProps) {
  const [chosen, setChosen] = useState<string>();
  const isolated = lines.find((line) => line.label === chosen);
  const drawn = isolated ? [isolated] : lines;
  const grid = gridOf(answer);
  const describe = (index: number) => (
    <>
      {drawn.map((line) => (
        <p class="value">
          <Swatch of={line} />
          <span class="cut grow">{line.label}</span>
          <b>{valueText(line.values[index])}</b>
        </p>
      ))}
      <Reasons of={reasonsIn(answer.coverage, pointOf(grid, index), nameOf)} />
    </>
  );
  return (
    <Card title={title} note={unit}>
      <div class="plot">
        <Plot grid={grid} lines={drawn} />
        <div class="area">
          <Hatching grid={grid} ranges={incompleteRanges(grid, statesOf(answer))} />
          <Timeline name={title} grid={grid} marks={marks} describe={describe} />
        </div>
      </div>
      <Legend grid={grid} lines={lines} isolated={isolated?.label} onChoose={setChosen} />
    </Card>
  );
}
