import { useRanged } from "../api/remote";
import { may } from "../api/session";
import { problemShown, useListed } from "../api/unsettled";
import type { MachineNames } from "../chart/coverage";
import { HeatMap } from "../chart/HeatMap";
import { withPeaks } from "../chart/peaks";
import { Card } from "../components/Card";
import { Loaded } from "../components/Loaded";
import { Empty } from "../components/Notice";
import { Tabs } from "../components/Tabs";
import { useMachineNames, useTargets } from "../machines/targets";
import { Page } from "../shell/Page";
import { t } from "../text/translate";
import { href, hrefInRange, hrefWith, liveSpan, params, type Subject } from "../view/location";
import { OVERFLOW, resourceText } from "./measures";
import { LimitLink, ResourceCharts } from "./ResourceCharts";
import { loadSeries } from "./series";

/** Half of the API's limit on points, to leave room for the rows of machines that have left. */
const MAX_CELLS = 50_000;

function ByMachine({ app, resource, machines, nameOf }: { app: string; resource: string; machines: number; nameOf: MachineNames }) {
  const measures = { block: t("Blocked"), pass: t("Passed"), exception: t("Errors"), rt: t("Response time") };
  const points = Math.max(1, Math.min(180, Math.floor(MAX_CELLS / machines)));
  const query = {
    app,
    resource: [resource],
    by: "machine" as const,
    points,
    measures: [...withPeaks("block", "pass", "exception"), "rt", "success"],
  };
  const heat = useRanged((range, signal) => loadSeries(range, query, signal), { subject: [app, resource], variant: [points] });
  useListed(problemShown, heat.reload);
  const anyBlocked = heat.data?.series.some((series) => series.total.block);
  const measure = Object.keys(measures).find((name) => name === params.value.heat) ?? (anyBlocked ? "block" : "pass");
  const tabs = Object.entries(measures).map(([name, label]) => ({ label, href: hrefWith({ heat: name }), current: name === measure }));
  const content = () => (
    <Loaded of={heat}>
      {(answer) =>
        answer.series.length === 0 ? (
          <Empty title={t("No machine has seconds of it in this range. Only recent time is kept by machine.")} />
        ) : (
          <HeatMap
            {...{ answer, measure, nameOf }}
            unit={measure === "rt" ? "ms" : t("/s")}
            linkTo={(machine) => href("machine", { app, machine, resource })}
          />
        )
      }
    </Loaded>
  );
  return (
    <Card
      title={t("By machine")}
      note={heat.data?.coverage.missing.some(({ cause }) => cause === "expired") && t("Only recent time is kept by machine.")}
      actions={<Tabs className="pills" name={t("Measure")} tabs={tabs} />}
    >
      {heat.problem?.details.code === "limit" ? <p class="muted">{t("Zoom in to see single machines.")}</p> : content()}
    </Card>
  );
}

export function ResourcePage({ app, resource }: Subject) {
  const targets = useTargets(app, 30).data?.targets;
  const nameOf = useMachineNames(targets);
  const actions = (
    <>
      <LimitLink app={app} resource={resource} targets={targets} />
      {resource && resource !== OVERFLOW && (
        <a class="button" href={(liveSpan.value ? href : hrefInRange)("suggestion", { app, resource })}>
          {t("Suggest a limit")}
        </a>
      )}
      {resource !== OVERFLOW && may("editor", app) && (
        <a class="button" href={href("alert-list", { app, resource, add: "1" })}>
          {t("Alert on this")}
        </a>
      )}
    </>
  );
  return (
    <Page title={resourceText(resource)} app={app} ranged actions={actions}>
      <ResourceCharts app={app} resource={resource} machine="" targets={targets}>
        <ByMachine app={app} resource={resource} machines={targets?.length ?? 1} nameOf={nameOf} />
      </ResourceCharts>
    </Page>
  );
}
