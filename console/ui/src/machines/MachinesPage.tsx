import { contains, Filter } from "../components/Filter";
import { Loaded } from "../components/Loaded";
import { Message } from "../components/Message";
import { Empty, Notice } from "../components/Notice";
import { Table } from "../components/Table";
import { Tabs } from "../components/Tabs";
import { Page } from "../shell/Page";
import { t } from "../text/translate";
import { href, hrefWith, params, type Subject } from "../view/location";
import { Departures, useDepartures, VanishedNotice } from "./Departures";
import { FirstService } from "./FirstService";
import { Diagnosis, Heartbeat, lagText, Pull, skewText } from "./health";
import { addressOf, nameOfTarget, severity, type Target, useTargets } from "./targets";

function MachineTable({ targets, withApp }: { targets: Target[]; withApp: boolean }) {
  const { q, only } = params.value;
  const unhealthy = targets.filter(severity);
  const rows = (only ? unhealthy : targets)
    .filter((row) => contains(`${row.app} ${row.hostname} ${addressOf(row)} ${row.worker} ${row.errorCode}`, q))
    .sort((a, b) => a.app.localeCompare(b.app) || a.hostname.localeCompare(b.hostname, "en", { numeric: true }));
  return (
    <>
      <div class="row">
        <Tabs
          className="pills"
          name={t("Which machines")}
          tabs={[
            { label: t("All {n}", { n: targets.length }), href: hrefWith({ only: undefined }), current: !only },
            { label: t("In trouble {n}", { n: unhealthy.length }), href: hrefWith({ only: "trouble" }), current: Boolean(only) },
          ]}
        />
        <Filter label={t("Filter by name or address")} />
      </div>
      {rows.length === 0 ? (
        <Empty title={q ? t("Nothing matches. Try a shorter text.") : t("Every machine that announces itself is healthy.")} />
      ) : (
        <Table
          name={t("Machines")}
          rows={rows}
          rowKey={(row) => `${row.app}@${addressOf(row)}`}
          sortedBy="health"
          detail={(row) => severity(row) > 0 && <Diagnosis of={row} />}
          columns={[
            {
              title: t("Machine"),
              cell: (row) => <a href={href("machine", { app: row.app, machine: addressOf(row) })}>{nameOfTarget(row)}</a>,
              sort: { name: "name", by: nameOfTarget },
            },
            withApp && {
              title: t("App"),
              cell: (row) => <a href={href("app", { app: row.app })}>{row.app}</a>,
              sort: { name: "app", by: (row) => row.app },
              className: "minor",
            },
            { title: t("Address"), cell: addressOf, sort: { name: "address", by: addressOf }, className: "minor" },
            {
              title: t("Heartbeat"),
              cell: (row) => <Heartbeat of={row} />,
              sort: { name: "heartbeat", by: (row) => Number(!row.announcing) },
            },
            { title: t("Pull"), cell: (row) => <Pull of={row} />, sort: { name: "health", by: severity } },
            {
              title: t("Lag"),
              cell: lagText,
              sort: { name: "lag", by: (row) => (row.lagUnknown ? -1 : row.lagSeconds) },
              className: "number",
            },
            {
              title: t("Clock skew"),
              cell: skewText,
              sort: { name: "skew", by: (row) => Math.abs(row.skewSeconds) },
              className: "number minor",
            },
            { title: t("Worker"), cell: (row) => row.worker || "–", sort: { name: "worker", by: (row) => row.worker }, className: "minor" },
            {
              title: t("Sentinel version"),
              cell: (row) => row.version,
              sort: { name: "version", by: (row) => row.version },
              className: "minor",
            },
          ]}
        />
      )}
    </>
  );
}

export function MachinesPage({ app }: Subject) {
  const machines = useTargets(app);
  const departures = useDepartures(app);
  return (
    <Page title={t("Machines")} app={app}>
      <VanishedNotice among={departures.data?.machines ?? []} />
      <Loaded of={machines}>
        {({ targets, ignored, dashboardError }) => (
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
                </ul>
              </Notice>
            )}
            {targets.length === 0 ? <FirstService app={app} /> : <MachineTable targets={targets} withApp={!app} />}
          </>
        )}
      </Loaded>
      <Departures of={departures} withApp={!app} />
    </Page>
  );
}
