import { api, body, type Schemas } from "../api/client";
import { type Remote, useRemote } from "../api/remote";
import { may } from "../api/session";
import { Card, Figures } from "../components/Card";
import { ChangeButton } from "../components/Dialog";
import { LoadProblem } from "../components/Loaded";
import { Badge, Empty } from "../components/Notice";
import { Table } from "../components/Table";
import { count, shortTime } from "../text/format";
import { labelFor, t } from "../text/translate";
import { href } from "../view/location";

type Job = Schemas["Job"];
type Worker = Schemas["Worker"];

function purpose(job: string): string {
  const words = {
    fetch: t("pulls each machine's log"),
    alerts: t("evaluates the alerts"),
    canaries: t("judges canaries"),
    rollup: t("sums seconds into minutes and hours"),
    compact: t("packs old seconds"),
    retention: t("drops old data"),
  };
  return job in words ? labelFor(job, words) : "";
}

function JobActions({ job: { name, paused } }: { job: Job }) {
  const button = (verb: "trigger" | "pause" | "resume", label: string, effect: string) => (
    <ChangeButton
      withoutReason
      danger={verb === "pause"}
      title={label}
      change={() => api.POST(`/jobs/{job}/${verb}`, { params: { path: { job: name } } })}
    >
      <p>{effect}</p>
    </ChangeButton>
  );
  return (
    <>
      {button("trigger", t("Run now"), t("Every shard of {name} runs once, now.", { name }))}
      {paused
        ? button("resume", t("Resume"), t("{name} runs on its schedule again.", { name }))
        : button("pause", t("Pause"), t("{name} runs on no node until it is resumed.", { name }))}
    </>
  );
}

function Workers({ job }: { job: Job }) {
  if (!job.workers?.length) return <Empty title={t("It has no worker. Start a node with the fetcher role.")} />;
  const spread = ({ shards }: Worker) => (
    <span class="share">
      <span style={{ width: `${(100 * shards) / (job.shards || 1)}%` }} />
    </span>
  );
  const drain = ({ id, draining }: Worker) => (
    <ChangeButton
      withoutReason
      title={draining ? t("Undrain") : t("Drain")}
      change={() =>
        api.POST(`/jobs/{job}/workers/{worker}/${draining ? "undrain" : "drain"}`, { params: { path: { job: job.name, worker: id } } })
      }
    >
      <p>
        {draining
          ? t("{id} takes shards again.", { id })
          : t("The shards of {id} move to the other workers. Any that none can take do not run.", { id })}
      </p>
    </ChangeButton>
  );
  const name = ({ id, draining }: Worker) => (
    <>
      {id} {id === job.leader && <small class="tag">{t("leader")}</small>} {draining && <Badge tone="warn">{t("Drained")}</Badge>}
    </>
  );
  return (
    <Table
      name={t("Workers of {name}", { name: job.name })}
      rows={job.workers}
      rowKey={(worker) => worker.id}
      columns={[
        { title: t("Worker"), cell: name },
        { title: t("Shards"), cell: (worker) => count(worker.shards), className: "number" },
        { title: t("Spread"), cell: spread, className: "main minor" },
        { title: t("May dial"), cell: (worker) => worker.networks?.join(", ") || "–", className: "minor prose" },
        may("admin") && { title: t("Actions"), cell: drain, className: "actions" },
      ]}
    />
  );
}

function State({ job, failed }: { job: Job; failed: Remote<Schemas["ShardPage"]> }) {
  if (job.paused) return <Badge tone="warn">{t("Paused")}</Badge>;
  if (job.stranded > 0) return <Badge tone="bad">{t("{n} without a worker", { n: job.stranded })}</Badge>;
  if (!job.leader) return <Badge tone="bad">{t("No leader")}</Badge>;
  const { data, problem } = failed;
  const n = data?.shards?.length ?? 0;
  if (n > 0) {
    return (
      <a href={href("shards", { job: job.name, failed: "only" })}>
        <Badge tone="bad">{data?.next ? t("Over {n} shards fail", { n }) : t("{n} {n|shard fails|shards fail}", { n })}</Badge>
      </a>
    );
  }
  if (data?.incomplete) return <Badge tone="warn">{t("Some workers do not answer")}</Badge>;
  return data && !problem ? <Badge tone="good">{t("On schedule")}</Badge> : <Badge tone="quiet">{t("Unknown")}</Badge>;
}

export function JobCard({ job }: { job: Job }) {
  const params = { path: { job: job.name }, query: { failed: true, shared: true } };
  const failed = useRemote((signal) => body(api.GET("/jobs/{job}/shards", { params, signal })), {
    subject: [job.name],
    name: t("the jobs' last runs"),
  });
  return (
    <Card title={job.name} note={purpose(job.name)} actions={may("admin") && <JobActions job={job} />}>
      <LoadProblem of={failed} />
      <Figures
        plain
        of={[
          { label: t("State"), value: <State job={job} failed={failed} /> },
          { label: t("Schedule"), value: <code>{job.cron}</code> },
          { label: t("Next run"), value: job.next ? shortTime(job.next) : "–" },
          { label: t("Last run by hand"), value: job.triggered ? shortTime(job.triggered) : "–" },
          { label: t("Last runs"), value: <a href={href("shards", { job: job.name })}>{t("{n} {n|shard|shards}", { n: job.shards })}</a> },
        ]}
      />
      <Workers job={job} />
    </Card>
  );
}
