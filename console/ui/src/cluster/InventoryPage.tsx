import { api, body, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { Filter, Pager } from "../components/Filter";
import { Loaded } from "../components/Loaded";
import { Empty } from "../components/Notice";
import { Table } from "../components/Table";
import { Tabs } from "../components/Tabs";
import { Page } from "../shell/Page";
import { dateTime, relative } from "../text/format";
import { t } from "../text/translate";
import { href, params } from "../view/location";
import { clusterTabs } from "./tabs";

function Records({ kind, records }: { kind: string; records: Schemas["Record"][] }) {
  if (records.length === 0) {
    return (
      <Empty
        title={params.value.q ? t("Nothing matches. Try a shorter text.") : t("Nothing yet. A name gets its id when it is first seen.")}
      />
    );
  }
  const properties = (record: Schemas["Record"]) =>
    Object.entries(record.properties ?? {})
      .map(([name, value]) => `${name}=${value}`)
      .join(", ");
  return (
    <Table
      name={t("Inventory")}
      rows={records}
      rowKey={(record) => record.id}
      columns={[
        { title: "ID", cell: (record) => record.id, className: "number" },
        { title: t("Name"), cell: (record) => record.displayName || record.name, className: "prose" },
        records.some((record) => record.hostname) && { title: t("Host name"), cell: (record) => record.hostname, className: "prose" },
        (kind === "instance" || kind === "endpoint") && { title: t("App"), cell: (record) => record.serviceName, className: "prose" },
        records.some(properties) && { title: t("Properties"), cell: properties, className: "prose minor" },
        records.some((record) => record.heartbeat) && {
          title: t("Last seen"),
          cell: ({ heartbeat }) => heartbeat && relative(heartbeat),
          className: "number minor",
        },
        { title: t("First seen"), cell: ({ registered }) => registered && dateTime(registered), className: "number minor" },
      ]}
    />
  );
}

export function InventoryPage() {
  const { kind = "service", q, service, cursor } = params.value;
  const kinds = { service: t("Apps"), instance: t("Machines"), endpoint: t("Resources"), address: t("Network addresses") };
  const query = { kind, q, service, before: Number(cursor) || undefined };
  const inventory = useRemote((signal) => body(api.GET("/inventory", { params: { query }, signal })), {
    subject: [kind],
    variant: [query],
    every: 30,
  });
  return (
    <Page title={t("Inventory")} tabs={clusterTabs()}>
      <div class="row">
        <Tabs
          className="pills"
          name={t("List")}
          tabs={Object.entries(kinds).map(([name, label]) => ({ label, href: href("inventory", { kind: name }), current: name === kind }))}
        />
        <Filter label={t("Filter by name")} />
      </div>
      <Loaded of={inventory}>
        {({ records, next }) => (
          <>
            <Records kind={kind} records={records ?? []} />
            <Pager next={next} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
