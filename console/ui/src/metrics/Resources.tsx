import { useEffect, useState } from "preact/hooks";
import { api, body, rangeQuery, type Schemas } from "../api/client";
import { useRanged } from "../api/remote";
import { Completeness, coverageOfApp } from "../chart/coverage";
import { SPARK, Sparkline } from "../chart/Sparkline";
import { Loaded } from "../components/Loaded";
import { Empty, Notice } from "../components/Notice";
import { ResourceName } from "../components/ResourceName";
import { Table } from "../components/Table";
import { count } from "../text/format";
import { t } from "../text/translate";
import { href, params, range } from "../view/location";
import { useFleetFigures } from "./figures";
import { atLeast, measureColumns, OVERFLOW, resourceText } from "./measures";
import { Search } from "./Search";
import { loadSeries } from "./series";

type Row = Schemas["Resource"];

/** Without an app, all apps. */
interface Scope {
  app?: string;
  machine?: string;
}

const MAX_ROWS = 10000;
const SCROLL_PAUSE_MS = 120;
/** Keeps the URL short enough for common proxies. */
const MAX_NAME_BYTES = 6000;

function namesThatFit(rows: readonly Row[]): string[] {
  let bytes = 0;
  return rows
    .map((row) => row.resource)
    .filter((name) => {
      bytes += `&resource=${encodeURIComponent(name)}`.length;
      return bytes <= MAX_NAME_BYTES;
    })
    .sort();
}

/** Loads the sparklines of the rows in view, once scrolling has stopped. */
function useSparklines({ app, machine }: Scope, inView: readonly Row[]) {
  const [resource, setResource] = useState<string[]>([]);
  useEffect(() => {
    const pause = setTimeout(() => setResource(namesThatFit(inView)), SCROLL_PAUSE_MS);
    return () => clearTimeout(pause);
  }, [inView]);
  const { data } = useRanged(
    async (range, signal) => (app && resource.length > 0 ? loadSeries(range, { app, machine, resource, ...SPARK }, signal) : undefined),
    {
      subject: [app, machine],
      variant: resource,
      every: 15,
      name: t("the trends"),
    },
  );
  return (row: Row) => <Sparkline answer={data} series={data?.series.find((series) => series.resource === row.resource)} />;
}

function ResourceTable({ app, machine, page: { resources: rows, coverage } }: Scope & { page: Schemas["ResourcePage"] }) {
  const [inView, setInView] = useState<readonly Row[]>([]);
  const sparkline = useSparklines({ app, machine }, inView);
  const name = (row: Row) => (
    <>
      {!app && <small class="phone muted cut">{row.app}</small>}
      <a
        href={href(machine ? "machine" : "resource", { app: row.app, machine, resource: row.resource })}
        title={row.resource}
        aria-label={resourceText(row.resource)}
      >
        <ResourceName of={resourceText(row.resource)} />
      </a>
    </>
  );
  const coverageOf = (row: Row) => coverageOfApp(coverage, row.app);
  const peak = (row: Row) => row.measures.peak_pass ?? 0;
  return (
    <Table
      name={t("Resources")}
      rows={rows}
      rowKey={(row) => `${row.app} ${row.resource}`}
      sortedBy="block"
      onVisibleRows={setInView}
      columns={[
        { title: t("Resource"), cell: name, sort: { name: "name", by: (row) => row.resource }, className: "main" },
        app
          ? { title: t("Trend"), cell: sparkline, className: "spark minor" }
          : {
              title: t("App"),
              cell: (row) => (
                <a class="cut" href={href("app", { app: row.app })} title={row.app}>
                  {row.app}
                </a>
              ),
              sort: { name: "app", by: (row) => row.app },
              className: "minor",
            },
        ...measureColumns<Row>(coverageOf),
        {
          title: t("Peak/s"),
          cell: (row) => atLeast(count(peak(row)), coverageOf(row)),
          sort: { name: "peak_pass", by: peak },
          className: "number minor",
        },
      ]}
    />
  );
}

function ResourceList({ page, csv, ...scope }: Scope & { page: Schemas["ResourcePage"]; csv: string }) {
  if (page.total === 0) {
    return (
      <Empty
        title={
          params.value.q
            ? t("No resource matches. Loosen the search, or widen the range.")
            : t("No traffic was collected in this range. Widen it, or check the machines.")
        }
      >
        {page.readAs && (
          <>
            <p>
              {t("The search was read as:")} <code>{page.readAs}</code>
            </p>
            {page.readAs.includes("resource ~ ") && <p>{t("~ compares the name, and * stands for any text.")}</p>}
          </>
        )}
      </Empty>
    );
  }
  const overflowing = page.resources.filter((row) => row.resource === OVERFLOW).map((row) => row.app);
  return (
    <>
      {overflowing.length > 0 && (
        <Notice tone="warn" title={t("{app} has more resource names than Muster keeps", { app: overflowing.join(", ") })}>
          <p>{t("The others are summed in one row. Keep ids out of the names, or raise --max-resources.")}</p>
        </Notice>
      )}
      <ResourceTable {...scope} page={page} />
      <div class="row muted">
        {page.total > page.resources.length
          ? t("The {shown} most blocked of {n} resources. Search for the others.", { shown: page.resources.length, n: page.total })
          : t("{n} {n|resource|resources}", { n: page.total })}
        <Completeness {...page.coverage} />
        <span class="grow" />
        <a href={csv} download="resources.csv">
          {t("Download CSV")}
        </a>
      </div>
    </>
  );
}

/** The search, and the resources that it finds. */
export function Resources(scope: Scope) {
  const { q = "" } = params.value;
  const query = { app: scope.app ?? "", machine: scope.machine ?? "", q, limit: MAX_ROWS };
  // An app's page has its totals above this list, and they say which range was answered.
  const list = (scope.app ? useRanged : useFleetFigures)(
    (range, signal) => body(api.GET("/resources", { params: { query: { ...query, ...rangeQuery(range), shared: true } }, signal })),
    {
      subject: [scope],
      variant: [q],
    },
  );
  const mistake = list.problem?.details.position ? list.problem : undefined;
  const csv = `api/v1/resources?${new URLSearchParams({ ...query, ...rangeQuery(range.value), limit: String(MAX_ROWS), format: "csv", bom: "true" })}`;
  return (
    <>
      <Search rows={list.data?.resources} mistake={mistake} />
      {!mistake && <Loaded of={list}>{(page) => <ResourceList {...scope} page={page} csv={csv} />}</Loaded>}
    </>
  );
}
