import { contains, Filter } from "../parts/Filter";
import { Loaded } from "../parts/Loaded";
import { Empty, Notice } from "../parts/Notice";
import { Table } from "../parts/Table";
import { Tabs } from "../parts/Tabs";
import { Page } from "../shell/Page";
import { t } from "../text/translate";
import { href, hrefWith, params, type Subject } from "../view/location";
import { FirstService } from "./FirstService";
import { Diagnosis, Heartbeat, lagText, Pull, skewText } from "./health";
import { addressOf, ailment, nameOfTarget, type Target, useTargets } from "./targets";

function MachineTable({ targets, withApp }: { targets: Target[]; withApp: boolean }) {
  const { q, only } = params.value;
  const ailing = targets.filter(ailment);
  const rows = (only ? ailing : targets)
    .filter((row) => contains(`${row.app} ${row.hostname} ${addressOf(row)} ${row.worker} ${row.errorCode}`, q))
    .sort((a, b) => a.app.localeCompare(b.app) || a.hostname.localeCompare(b.hostname, "en", { numeric: true }));
  return (
    <>
      <div class="row">
        <Tabs
          look="pills"
          name={t("Which machines")}
          tabs={[
            { label: t("All {n}", { n: targets.length }), href: hrefWith({ only: undefined }), current: !only },
            { label: t("In trouble {n}", { n: ailing.length }), href: hrefWith({ only: "trouble" }), current: Boolean(only) },
          ]}
        />
        <Filter label={t("Filter by name or address")} />
      </div>
      {rows.length === 0 ? (
        <Empty title={q ? t("Nothing matches. Try a shorter text.") : t("Every machine is healthy.")} />
      ) : (
        <Table
          name={t("Machines")}
          rows={rows}
          rowKey={(row) => `${row.app}@${addressOf(row)}`}
          sortedBy="health"
          detail={(row) => ailment(row) > 0 && <Diagnosis of={row} />}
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
              look: "minor",
            },
            { title: t("Address"), cell: addressOf, sort: { name: "address", by: addressOf }, look: "minor" },
            {
              title: t("Heartbeat"),
              cell: (row) => <Heartbeat of={row} />,
              sort: { name: "heartbeat", by: (row) => Number(!row.announcing) },
            },
            { title: t("Pull"), cell: (row) => <Pull of={row} />, sort: { name: "health", by: ailment } },
            { title: t("Lag"), cell: lagText, sort: { name: "lag", by: (row) => row.lagSeconds }, look: "number" },
            {
              title: t("Clock skew"),
              cell: skewText,
              sort: { name: "skew", by: (row) => Math.abs(row.skewSeconds) },
              look: "number minor",
            },
            { title: t("Worker"), cell: (row) => row.worker || "–", sort: { name: "worker", by: (row) => row.worker }, look: "minor" },
            {
              title: t("Sentinel version"),
              cell: (row) => row.version,
              sort: { name: "version", by: (row) => row.version },
              look: "minor",
            },
          ]}
        />
      )}
    </>
  );
}

export function MachinesPage({ app }: Subject) {
  const machines = useTargets(app);
  return (
    <Page title={t("Machines")} app={app}>
      <Loaded of={machines}>
        {({ targets, ignored, dashboardError }) => (
          <>
            {dashboardError && (
              <Notice tone="warn" title={t("The stock dashboard cannot be read")}>
                <p lang="en">{dashboardError}</p>
              </Notice>
            )}
            {ignored.length > 0 && (
              <Notice tone="warn" title={t("These announcements are ignored")}>
                <ul lang="en">
                  {ignored.map(({ item, error }) => (
                    <li>{`${item}: ${error}`}</li>
                  ))}
                </ul>
              </Notice>
            )}
            {targets.length === 0 ? <FirstService app={app} /> : <MachineTable targets={targets} withApp={!app} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}
