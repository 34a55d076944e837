import { useRanged } from "../api/remote";
import { Chart } from "../chart/Chart";
import { CoverageNotice, type MachineNames } from "../chart/coverage";
import { peaksOf, withPeaks } from "../chart/peaks";
import { type Answer, valuesOf } from "../chart/points";
import { Select } from "../components/fields";
import { Loaded } from "../components/Loaded";
import { addressOf, useMachineNames, useTargets } from "../machines/targets";
import { Page } from "../shell/Page";
import { t } from "../text/translate";
import { hrefWith, navigate, params, type Subject } from "../view/location";
import { useFigures } from "./figures";
import { LiveCharts } from "./LiveCharts";
import { useMarks } from "./marks";
import { resourceText, Totals } from "./measures";
import { Resources } from "./Resources";
import { loadSeries } from "./series";

/** Each line has its own dashes as well as its own colour. */
const DASHES = [undefined, [7, 2], [2, 2], [9, 2, 2, 2], [4, 4], [1, 4]];

function TopCharts({ answer, machine, nameOf }: { answer: Answer; machine: string; nameOf: MachineNames }) {
  const marks = useMarks(answer.app, "", machine);
  // By name, so that a line keeps its colour when ranks change.
  const series = answer.series.toSorted((a, b) => a.resource.localeCompare(b.resource, "en"));
  const lines = (measure: string) => {
    const all = series.map((one, i) => ({
      label: resourceText(one.resource),
      values: valuesOf(answer, one, measure),
      peaks: peaksOf(answer, one, measure),
      colour: `line-${i}`,
      dash: DASHES[i],
    }));
    const notZero = all.filter((line) => (line.peaks ?? line).values.some(Boolean));
    return notZero.length > 0 ? notZero : all;
  };
  const shared = { answer, marks, nameOf, unit: t("top resources, calls a second") };
  return (
    <div class="pair">
      <Chart title={t("Passed")} lines={lines("pass")} {...shared} />
      <Chart title={t("Blocked")} lines={lines("block")} {...shared} />
    </div>
  );
}

export function AppPage({ app, machine }: Subject) {
  const targets = useTargets(app, 30).data?.targets;
  const nameOf = useMachineNames(targets);
  const { q } = params.value;
  const sum = useFigures((range, signal) => loadSeries(range, { app, machine, resource: [""], points: 1, measures: ["pass"] }, signal), {
    subject: [app, machine],
  });
  const top = useRanged(
    (range, signal) =>
      loadSeries(range, { app, machine, q, top: DASHES.length, points: 240, measures: withPeaks("pass", "block") }, signal),
    {
      subject: [app, machine],
      variant: [q],
    },
  );
  const choices = (targets ?? [])
    .map((target) => [addressOf(target), nameOf(addressOf(target))] as const)
    .sort((a, b) => a[1].localeCompare(b[1]));
  const chooser = (
    <Select
      hideLabel
      label={t("Machine")}
      value={machine}
      choices={[["", t("All machines")], ...choices]}
      onChange={(chosen) => navigate(hrefWith({ machine: chosen }))}
    />
  );
  return (
    <Page title={app} app={app} ranged actions={chooser}>
      <Loaded of={sum}>
        {(answer) => (
          <>
            <Totals of={answer} />
            <CoverageNotice of={answer.coverage} nameOf={nameOf} />
            {!top.problem?.details.position && (
              <Loaded of={top}>
                {(stored) =>
                  stored.series[0] && (
                    <LiveCharts answer={stored} machine={machine}>
                      {(lines) => <TopCharts answer={lines} machine={machine} nameOf={nameOf} />}
                    </LiveCharts>
                  )
                }
              </Loaded>
            )}
            <Resources app={app} machine={machine} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
