import { useEffect, useRef, useState } from "preact/hooks";
import { Blindness } from "../alerts/Blindness";
import type { Incident } from "../alerts/incident";
import { useFiring } from "../alerts/requests";
import { api, body, rangeQuery } from "../api/client";
import { useRanged } from "../api/remote";
import { Completeness, coveredApps } from "../chart/coverage";
import { SPARK, Sparkline } from "../chart/Sparkline";
import { Figures } from "../components/Card";
import { contains, Filter } from "../components/Filter";
import { Loading, LoadProblem } from "../components/Loaded";
import { Badge, Empty } from "../components/Notice";
import { Table } from "../components/Table";
import { Tabs } from "../components/Tabs";
import { FirstService } from "../machines/FirstService";
import { isGatewayType, useTargetApps } from "../machines/targets";
import { Page } from "../shell/Page";
import { amount, count } from "../text/format";
import { t } from "../text/translate";
import { href, params } from "../view/location";
import { type AppHealth, healthOfApps } from "./appHealth";
import { onTheTick, useFleetFigures } from "./figures";
import { atLeast, measureColumns } from "./measures";
import { Resources } from "./Resources";
import { loadSeries } from "./series";

/** The API's limit on a range over all apps. */
const LONGEST_SECONDS = 31 * 86400;

function LoadedSpark({ app }: { app: string }) {
  const { data } = useRanged((range, signal) => loadSeries(onTheTick(range), { app, resource: [""], ...SPARK, shared: true }, signal), {
    subject: [app],
    every: 15,
    name: t("the trends"),
  });
  return <Sparkline answer={data} series={data?.series[0]} />;
}

/** Each sparkline costs a request, so it is loaded only while it is on screen. */
function AppSpark({ app }: { app: string }) {
  const box = useRef<HTMLDivElement>(null);
  const [inView, setInView] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((changes) => setInView(changes.at(-1)?.isIntersecting ?? false), { rootMargin: "200px" });
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  return <div ref={box}>{inView ? <LoadedSpark app={app} /> : <Sparkline />}</div>;
}

function Issues({ of, answered }: { of: AppHealth; answered: boolean }) {
  if (of.issues.length === 0 && answered) {
    if (!(of.machines && of.alertsKnown)) return <Badge tone="quiet">{t("Unknown")}</Badge>;
    return of.measures ? <Badge tone="good">{t("OK")}</Badge> : <Badge tone="quiet">{t("No data")}</Badge>;
  }
  return (
    <div class="row">
      {of.issues.map(({ tone, text, ofAlerts }) => {
        const badge = <Badge tone={tone}>{text}</Badge>;
        return ofAlerts ? <a href={href("alerts", { app: of.app })}>{badge}</a> : badge;
      })}
      {!answered && <Badge tone="quiet">{t("Traffic not loaded")}</Badge>}
    </div>
  );
}

function AppTable({ rows, answered }: { rows: AppHealth[]; answered: boolean }) {
  if (rows.length === 0) return <Empty title={t("Nothing matches. Try a shorter text.")} />;
  const name = ({ app, machines }: AppHealth) => (
    <>
      <a href={href("app", { app })}>{app}</a> {machines?.appTypes.some(isGatewayType) && <small class="tag">{t("gateway")}</small>}
    </>
  );
  const pulled = ({ app, machines }: AppHealth) => (
    <a href={href("machines", { app })}>
      {machines ? t("{n} of {all}", { n: machines.machines - machines.failing, all: machines.machines }) : t("Unknown")}
    </a>
  );
  return (
    <Table
      name={t("Apps")}
      rows={rows}
      rowKey={(row) => row.app}
      sortedBy="worst"
      columns={[
        { title: t("App"), cell: name, sort: { name: "name", by: (row) => row.app }, className: "name" },
        { title: t("State"), cell: (row) => <Issues of={row} answered={answered} />, sort: { name: "worst", by: (row) => row.rank } },
        { title: t("Trend"), cell: (row) => row.measures && <AppSpark app={row.app} />, className: "spark minor" },
        ...measureColumns<AppHealth>((row) => row.tally, "number minor"),
        {
          title: t("Machines pulled"),
          cell: pulled,
          sort: { name: "machines", by: (row) => row.machines?.machines ?? 0 },
          className: "number minor",
        },
        { title: t("Data"), cell: (row) => row.tally && <Completeness {...row.tally} />, className: "minor" },
      ]}
    />
  );
}

function FleetTotals({ rows, answered }: { rows: AppHealth[]; answered: boolean }) {
  const sum = (name: string, format: (value: number) => string) =>
    rows.some((row) => row.measures)
      ? atLeast(format(rows.reduce((total, row) => total + (row.measures?.[name] ?? 0), 0)), ...rows.map((row) => row.tally))
      : "–";
  const counted = (name: "machines" | "failing") => rows.reduce((total, row) => total + (row.machines?.[name] ?? 0), 0);
  const known = rows.every((row) => row.machines);
  return (
    <Figures
      of={[
        {
          label: t("Apps"),
          value: count(rows.length),
          note:
            known && answered && rows.every((row) => row.alertsKnown)
              ? t("{n} in trouble", { n: rows.filter((row) => row.rank).length })
              : undefined,
        },
        {
          label: t("All machines"),
          value: known ? count(counted("machines")) : "–",
          note: known ? t("{n} failing", { n: counted("failing") }) : undefined,
        },
        { label: t("Passed/s"), value: sum("qps", amount) },
        { label: t("Blocked"), value: sum("block", count) },
      ]}
    />
  );
}

function Apps({ firing }: { firing?: Incident[] }) {
  const traffic = useFleetFigures(
    (range, signal) => body(api.GET("/apps", { params: { query: { ...rangeQuery(range), limit: 10000, shared: true } }, signal })),
    { subject: [] },
  );
  const machines = useTargetApps();
  const apps = traffic.data && coveredApps(traffic.data);
  const rows = healthOfApps(apps, machines.data, firing);
  const waiting = [traffic, machines].some((remote) => !remote.data && !remote.problem);
  return (
    <>
      <LoadProblem of={traffic} />
      {rows.length === 0 && (waiting ? <Loading /> : machines.data && <FirstService app="" />)}
      {rows.length > 0 && (
        <div class={machines.problem || (traffic.problem && traffic.data) ? "stack stale" : "stack"} aria-busy={traffic.outdated}>
          <FleetTotals rows={rows} answered={Boolean(apps)} />
          <Filter label={t("Filter by name")} />
          <AppTable rows={rows.filter((row) => contains(row.app, params.value.q))} answered={Boolean(apps)} />
        </div>
      )}
    </>
  );
}

export function FleetPage() {
  const byResource = params.value.list === "resources";
  const firing = useFiring("").data;
  const lists = [
    { label: t("Apps"), href: href(""), current: !byResource },
    { label: t("Resources"), href: href("", { list: "resources" }), current: byResource },
  ];
  return (
    <Page title={t("Fleet")} ranged longest={LONGEST_SECONDS} actions={<Tabs className="pills" name={t("List")} tabs={lists} />}>
      <Blindness of={firing?.blind} />
      {byResource ? <Resources /> : <Apps firing={firing?.incidents} />}
    </Page>
  );
}
