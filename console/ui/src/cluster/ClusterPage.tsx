import { api, body, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { Card } from "../components/Card";
import { Loaded } from "../components/Loaded";
import { Empty } from "../components/Notice";
import { Table } from "../components/Table";
import { Page } from "../shell/Page";
import { labelFor, t } from "../text/translate";
import { JobCard } from "./JobCard";
import { clusterTabs } from "./tabs";

function Nodes({ nodes, self, version }: Schemas["NodeList"]) {
  const duties = { transport: t("Arrivals and departures"), "rule-znodes": t("Rules in znodes"), alerts: t("Sending alerts") };
  const name = ({ address }: Schemas["Node"]) => (
    <>
      {address} {address === self && <small class="tag">{t("this one, {version}", { version })}</small>}
    </>
  );
  return (
    <Card title={t("Nodes")}>
      <Table
        name={t("Nodes")}
        rows={nodes}
        rowKey={(node) => node.address}
        columns={[
          { title: t("Address"), cell: name, className: "prose" },
          { title: t("Roles"), cell: (node) => node.roles.join(", "), className: "prose" },
          { title: t("Leader of"), cell: (node) => node.leads.map((duty) => labelFor(duty, duties)).join("; ") || "–", className: "prose" },
        ]}
      />
    </Card>
  );
}

export function ClusterPage() {
  const cluster = useRemote(
    (signal) => Promise.all([body(api.GET("/nodes", { signal })), body(api.GET("/jobs", { params: { query: { shared: true } }, signal }))]),
    {
      subject: [],
    },
  );
  return (
    <Page title={t("Cluster")} tabs={clusterTabs()}>
      <Loaded of={cluster}>
        {([nodes, { jobs }]) => (
          <>
            <Nodes {...nodes} />
            {jobs?.length ? (
              jobs.map((job) => <JobCard key={job.name} job={job} />)
            ) : (
              <Empty title={t("No job runs. Start a node with the fetcher role.")} />
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
