import type { Schemas } from "../api/client";
import { Filter, Pager } from "../components/Filter";
import { Loaded } from "../components/Loaded";
import { Message } from "../components/Message";
import { Empty, Notice } from "../components/Notice";
import { givenOrder, Table } from "../components/Table";
import { Tabs } from "../components/Tabs";
import { Page } from "../shell/Page";
import { t } from "../text/translate";
import { href, hrefWith, params, type Subject } from "../view/location";
import { Departures, useDepartures, VanishedNotice } from "./Departures";
import { FirstService } from "./FirstService";
import { Diagnosis, Heartbeat, lagText, Pull, skewText } from "./health";
import { addressOf, inTrouble, nameOfTarget, type Target, useTargets } from "./targets";

const PAGE_ROWS = 100;
const FIRST_ORDERS = {
  name: "asc",
  app: "asc",
  address: "asc",
  heartbeat: "desc",
  health: "desc",
  lag: "desc",
  skew: "desc",
  worker: "asc",
  version: "asc",
} as const;

const sortBy = (name: keyof typeof FIRST_ORDERS) => ({ name, given: FIRST_ORDERS[name] });

interface TableProps {
  rows: Target[];
  counts: Schemas["TargetCounts"];
  withApp: boolean;
}

function MachineTable({ rows, counts, withApp }: TableProps) {
  const { q, only } = params.value;
  return (
    <>
      <div class="row">
        <Tabs
          className="pills"
          name={t("Which machines")}
          tabs={[
            { label: t("All {n}", { n: counts.machines }), href: hrefWith({ only: undefined, cursor: undefined }), current: !only },
            {
              label: t("In trouble {n}", { n: counts.trouble }),
              href: hrefWith({ only: "trouble", cursor: undefined }),
              current: Boolean(only),
            },
          ]}
        />
        <Filter label={t("Filter by name or address")} />
      </div>
      {rows.length === 0 ? (
        <Empty
          title={
            q || counts.trouble > 0 || !only
              ? t("Nothing matches. Try a shorter text.")
              : t("Every machine that announces itself is healthy.")
          }
        />
      ) : (
        <Table
          name={t("Machines")}
          rows={rows}
          rowKey={(row) => `${row.app}@${addressOf(row)}`}
          sortedBy="health"
          detail={(row) => inTrouble(row) && <Diagnosis of={row} />}
          columns={[
            {
              title: t("Machine"),
              cell: (row) => <a href={href("machine", { app: row.app, machine: addressOf(row) })}>{nameOfTarget(row)}</a>,
              sort: sortBy("name"),
            },
            withApp && {
              title: t("App"),
              cell: (row) => <a href={href("app", { app: row.app })}>{row.app}</a>,
              sort: sortBy("app"),
              className: "minor",
            },
            { title: t("Address"), cell: addressOf, sort: sortBy("address"), className: "minor" },
            {
              title: t("Heartbeat"),
              cell: (row) => <Heartbeat of={row} />,
              sort: sortBy("heartbeat"),
            },
            { title: t("Pull"), cell: (row) => <Pull of={row} />, sort: sortBy("health") },
            {
              title: t("Lag"),
              cell: lagText,
              sort: sortBy("lag"),
              className: "number",
            },
            {
              title: t("Clock skew"),
              cell: skewText,
              sort: sortBy("skew"),
              className: "number minor",
            },
            { title: t("Worker"), cell: (row) => row.worker || "–", sort: sortBy("worker"), className: "minor" },
            {
              title: t("Sentinel version"),
              cell: (row) => row.version,
              sort: sortBy("version"),
              className: "minor",
            },
          ]}
        />
      )}
    </>
  );
}

export function MachinesPage({ app }: Subject) {
  const { q, only, cursor } = params.value;
  const filter = { q: q || undefined, trouble: Boolean(only), ...givenOrder(FIRST_ORDERS, "health"), limit: PAGE_ROWS, cursor };
  const machines = useTargets(app, undefined, filter);
  const departures = useDepartures(app);
  return (
    <Page title={t("Machines")} app={app}>
      <VanishedNotice among={departures.data?.machines ?? []} />
      <Loaded of={machines}>
        {({ targets, counts, total = 0, next, ignored, ignoredOmitted, dashboardError }) => (
          <>
            {dashboardError && (
              <Notice tone="warn" title={t("The stock dashboard cannot be read")}>
                <p>
                  <Message of={dashboardError} />
                </p>
              </Notice>
            )}
            {ignored.length > 0 && (
              <Notice tone="warn" title={t("These announcements are ignored")}>
                <ul>
                  {ignored.map(({ item, error }) => (
                    <li>
                      {item}: <Message of={error} />
                    </li>
                  ))}
                  {ignoredOmitted && <li>{t("{n} more are not listed.", { n: ignoredOmitted })}</li>}
                </ul>
              </Notice>
            )}
            {counts?.machines ? <MachineTable rows={targets} counts={counts} withApp={!app} /> : <FirstService app={app} />}
            {total > targets.length && <p class="muted">{t("{shown} of {n} are listed.", { shown: targets.length, n: total })}</p>}
            <Pager next={next} />
          </>
        )}
      </Loaded>
      <Departures of={departures} withApp={!app} />
    </Page>
  );
}
