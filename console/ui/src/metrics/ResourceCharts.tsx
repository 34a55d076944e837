import type { ComponentChildren } from "preact";
import { useRanged } from "../api/remote";
import { may } from "../api/session";
import { Chart, WEEK } from "../chart/Chart";
import { CoverageNotice } from "../chart/coverage";
import type { Line } from "../chart/Plot";
import { peaksOf, withPeaks } from "../chart/peaks";
import { type Answer, gridOf, shifted, valuesOf } from "../chart/points";
import { GLYPHS } from "../chart/Timeline";
import { Check } from "../components/fields";
import { Loaded, LoadProblem } from "../components/Loaded";
import { flowKind, type Target, useMachineNames } from "../machines/targets";
import { t } from "../text/translate";
import { serverNow } from "../view/clock";
import { href, params, setParams } from "../view/location";
import { useFigures } from "./figures";
import { LiveCharts } from "./LiveCharts";
import { limitsOver, useRulePeriods } from "./limits";
import { useMarks } from "./marks";
import { OVERFLOW, Totals } from "./measures";
import { loadSeries } from "./series";

interface Props {
  app: string;
  /** Empty for the sum of all. */
  resource: string;
  /** The app's machines, once they are known. */
  targets?: Target[];
}

const MEASURES = [...withPeaks("pass", "block", "exception", "rt"), "success", "machine_peak_pass"];

export function LimitLink({ app, resource, targets }: Props) {
  if (!resource || resource === OVERFLOW || !may("editor", app)) return null;
  return (
    <a class="button primary" href={href("rules", { app, kind: flowKind(targets), edit: "limit", resource })}>
      {t("Change the limit")}
    </a>
  );
}

function ChartKey() {
  return (
    <div class="row muted">
      <Check
        label={t("Lay last week over it")}
        checked={Boolean(params.value.compare)}
        onChange={(on) => setParams({ compare: on ? "week" : undefined })}
      />
      <span class="grow" />
      <small>
        {GLYPHS.alert} {t("alert fired")}
      </small>
      <small>
        {GLYPHS.rule} {t("rules changed")}
      </small>
      <small>
        {GLYPHS.start} {t("machine started")}
      </small>
      <small>
        {GLYPHS.stop} {t("machine left")}
      </small>
      <small class="minor">{t("Click a peak or drag to zoom in, double-click to zoom out")}</small>
    </div>
  );
}

/** A resource's four charts, for one machine or all. Children are shown between the totals and the charts. */
export function ResourceCharts({ app, resource, machine, targets, children }: Props & { machine: string; children?: ComponentChildren }) {
  const query = { app, machine, resource: [resource], measures: MEASURES, points: 480 };
  const comparing = Boolean(params.value.compare);
  const current = useFigures((range, signal) => loadSeries(range, query, signal), { subject: [query] });
  const lastWeek = useRanged(
    async ({ from, to }, signal) =>
      comparing ? loadSeries(shifted({ from, to: Math.min(to, serverNow()) }, -WEEK), query, signal) : undefined,
    {
      subject: [query, comparing],
      name: t("last week"),
    },
  );
  const periods = useRulePeriods(app, resource && targets?.length ? flowKind(targets) : undefined);
  const marks = useMarks(app, resource, machine);
  const nameOf = useMachineNames(targets);

  const charts = (answer: Answer) => {
    const grid = gridOf(answer);
    const values = (of: Answer, measure: string) => valuesOf(of, of.series[0], measure);
    const limits = limitsOver(grid, periods, resource, machine);
    const limited: Line[] = limits.some((limit) => limit !== null)
      ? [
          ...(machine
            ? []
            : [{ label: t("Busiest machine"), values: values(answer, "machine_peak_pass"), colour: "line-0", dash: [2, 2] }]),
          { label: t("Limit per machine"), values: limits, colour: "text", dash: [7, 3], limit: true },
        ]
      : [];
    const chart = (title: string, measure: string, unit: string, more: Line[] = []) => {
      const earlier = lastWeek.data && { answer: lastWeek.data, values: values(lastWeek.data, measure) };
      const own = { label: machine ? nameOf(machine) : t("All machines"), values: values(answer, measure), colour: measure, filled: true };
      const peaks = peaksOf(answer, answer.series[0], measure);
      return <Chart {...{ title, unit, answer, marks, nameOf }} lines={[{ ...own, peaks }, ...more]} lastWeek={earlier} />;
    };
    const perSecond = t("calls a second");
    return (
      <div class="pair">
        {chart(t("Passed"), "pass", perSecond, limited)}
        {chart(t("Blocked"), "block", perSecond)}
        {chart(t("Errors"), "exception", perSecond)}
        {chart(t("Response time"), "rt", t("mean, in ms"))}
      </div>
    );
  };
  return (
    <Loaded of={current}>
      {(answer) => (
        <>
          <Totals of={answer} />
          <CoverageNotice of={answer.coverage} nameOf={nameOf} />
          {children}
          <ChartKey />
          <LoadProblem of={lastWeek} />
          {lastWeek.data && <CoverageNotice lastWeek of={lastWeek.data.coverage} nameOf={nameOf} />}
          <LiveCharts answer={answer} machine={machine}>
            {charts}
          </LiveCharts>
        </>
      )}
    </Loaded>
  );
}
