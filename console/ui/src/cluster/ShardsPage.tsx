import { api, body, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { Pager } from "../components/Filter";
import { Check } from "../components/fields";
import { Loaded } from "../components/Loaded";
import { Message } from "../components/Message";
import { Badge, Empty, Notice, type Tone } from "../components/Notice";
import { Table } from "../components/Table";
import { Page } from "../shell/Page";
import { milliseconds, shortTime } from "../text/format";
import { labelFor, t } from "../text/translate";
import { params, type Subject, setParams } from "../view/location";
import { clusterTabs } from "./tabs";

type Shard = Schemas["Shard"];

const TONES: Record<string, Tone> = { ok: "good", failed: "bad", stranded: "bad", unfinished: "info" };

function State({ of: { state } }: { of: Shard }) {
  const words = {
    ok: t("OK"),
    failed: t("Failed"),
    stranded: t("No worker"),
    unfinished: t("Running"),
    waiting: t("Not yet run by this worker"),
    unknown: t("Unknown"),
  };
  return <Badge tone={TONES[state] ?? "quiet"}>{labelFor(state, words)}</Badge>;
}

const took = ({ lastRun }: Shard) =>
  lastRun?.started && lastRun.finished ? milliseconds(Date.parse(lastRun.finished) - Date.parse(lastRun.started)) : "–";

function ShardTable({ shards }: { shards: Shard[] }) {
  if (shards.length === 0)
    return <Empty title={params.value.failed ? t("No worker reports a failed run.") : t("The job has no shards yet.")} />;
  const detail = ({ problem, lastRun }: Shard) =>
    (problem || lastRun?.error) && (
      <p>
        <Message of={problem || lastRun?.error} />
      </p>
    );
  return (
    <Table
      name={t("Shards")}
      rows={shards}
      rowKey={(shard) => shard.name}
      detail={detail}
      columns={[
        { title: t("Shard"), cell: (shard) => shard.name, className: "name" },
        { title: t("State"), cell: (shard) => <State of={shard} /> },
        { title: t("Worker"), cell: (shard) => shard.worker || "–", className: "minor" },
        {
          title: t("Last run"),
          cell: ({ lastRun }) => (lastRun ? shortTime(lastRun.started ?? lastRun.due) : t("Unknown")),
          className: "number",
        },
        { title: t("Took"), cell: took, className: "number minor" },
      ]}
    />
  );
}

export function ShardsPage({ job }: Subject) {
  const query = { from: params.value.cursor, failed: Boolean(params.value.failed), shared: true };
  const shards = useRemote((signal) => body(api.GET("/jobs/{job}/shards", { params: { path: { job }, query }, signal })), {
    subject: [job],
    variant: [query],
  });
  const filter = (
    <Check
      label={t("Only failed ones")}
      checked={query.failed}
      onChange={(on) => setParams({ failed: on ? "only" : undefined, cursor: undefined })}
    />
  );
  return (
    <Page title={t("Last runs of {job}", { job })} tabs={clusterTabs()} actions={filter}>
      <Loaded of={shards}>
        {(page) => (
          <>
            {page.incomplete && (
              <Notice tone="warn" title={t("Some workers do not answer")}>
                <p>
                  <Message of={page.incomplete} />
                </p>
              </Notice>
            )}
            {page.shards?.some((shard) => shard.state === "waiting") && (
              <p class="muted">{t("A worker knows only its own runs since it started. There may have been earlier ones.")}</p>
            )}
            <ShardTable shards={page.shards ?? []} />
            <Pager next={page.next} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
