import { api, type Schemas } from "../api/client";
import { may } from "../api/session";
import { Card, Figures } from "../components/Card";
import { ChangeButton } from "../components/Dialog";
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
    rollup: t("sums seconds into minutes and hours"),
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

function State({ job }: { job: Job }) {
  if (job.paused) return <Badge tone="warn">{t("Paused")}</Badge>;
  if (job.stranded > 0) return <Badge tone="bad">{t("{n} without a worker", { n: job.stranded })}</Badge>;
  return job.leader ? <Badge tone="good">{t("On schedule")}</Badge> : <Badge tone="bad">{t("No leader")}</Badge>;
}

export function JobCard({ job }: { job: Job }) {
  return (
    <Card title={job.name} note={purpose(job.name)} actions={may("admin") && <JobActions job={job} />}>
      <Figures
        plain
        of={[
          { label: t("State"), value: <State job={job} /> },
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
