import { useEffect } from "preact/hooks";
import { api, body, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { may } from "../api/session";
import type { MachineNames } from "../chart/coverage";
import { Card } from "../components/Card";
import { DialogOpener } from "../components/Dialog";
import { Loaded } from "../components/Loaded";
import { Message } from "../components/Message";
import { Badge, Empty, Notice, type Tone } from "../components/Notice";
import { Table } from "../components/Table";
import { dateTime, period, relative } from "../text/format";
import { labelFor, t } from "../text/translate";
import { serverNow } from "../view/clock";
import { href, secondOf } from "../view/location";
import { Difference } from "./Diff";
import { Warnings } from "./Preview";
import { StepDialog } from "./Review";
import type { Wanted } from "./requests";
import type { RuleSet } from "./rule";
import { Delivery } from "./Source";

type Result = Schemas["RuleResult"];

/** For WATCH_SECONDS after a change, pending machines are polled every WATCH_PAUSE_MS. */
const [WATCH_SECONDS, WATCH_PAUSE_MS] = [60, 500];

const TONES: Partial<Record<Result["state"], Tone>> = { verified: "good", pending: "info", drift: "warn", unsupported: "quiet" };

function stateText(state: string): string {
  return labelFor(state, {
    verified: t("Verified"),
    pending: t("On its way"),
    drift: t("Changed from outside"),
    mismatch: t("Holds something else"),
    refused: t("Refused the rules"),
    unreachable: t("Does not answer"),
    unsupported: t("Lacks the module"),
    untrusted: t("Not trusted"),
    not_in_force: t("Held, but not in force"),
    contested: t("Two apps claim its address"),
  });
}

function Results({ ruleSet, machines }: { ruleSet: RuleSet; machines: Result[] }) {
  if (machines.length === 0) return <Empty title={t("The app has no machine now. Each gets the rules as it arrives.")} />;
  const name = ({ machine, hostname, canary }: Result) => (
    <>
      <a href={href("machine", { app: ruleSet.app, machine })}>{hostname || machine}</a>{" "}
      {canary && <small class="tag">{t("canary")}</small>}
    </>
  );
  const detail = ({ detail, difference, unprotected }: Result) =>
    (detail || difference || unprotected) && (
      <>
        <p>
          <Message of={detail} />
        </p>
        {difference && <Difference kind={ruleSet.kind} of={difference} />}
        {unprotected && (
          <p class="muted">
            {t("After it started, it lacked its rules at most {period}", { period: period(unprotected.from, unprotected.to) })}{" "}
            {unprotected.beforeArrival && t("(longer if its first heartbeat was lost)")}
          </p>
        )}
      </>
    );
  return (
    <Table
      name={t("Verification")}
      rows={machines.toSorted(
        (a, b) =>
          Number(a.state === "verified") - Number(b.state === "verified") || a.hostname.localeCompare(b.hostname, "en", { numeric: true }),
      )}
      rowKey={(row) => row.machine}
      detail={detail}
      pageRows={10}
      columns={[
        { title: t("Machine"), cell: name },
        { title: t("State"), cell: (row) => <Badge tone={TONES[row.state] ?? "bad"}>{stateText(row.state)}</Badge> },
        { title: t("Read back"), cell: (row) => (row.checked ? relative(row.checked) : "–"), className: "number" },
      ]}
    />
  );
}

function Vanished({ of: { count, machines, until } }: { of: Schemas["Vanished"] }) {
  return (
    <Notice tone="info" title={t("Machines that have gone without a replacement: {count}", { count })}>
      <p>
        {t(
          "That is normal after a scale-down. But a machine that has restarted and is idle may still run, with rules that nobody has verified.",
        )}
      </p>
      <p>{t("Sentinel starts only at a service's first request. With Spring, set spring.cloud.sentinel.eager=true.")}</p>
      <ul>
        {machines.map(({ machine, hostname, left }) => (
          <li key={machine}>
            {t("{name} left", { name: hostname ? `${hostname} (${machine})` : machine })} · {relative(left)}
          </li>
        ))}
      </ul>
      <p>{t("This note is shown until {time}.", { time: dateTime(until) })}</p>
    </Notice>
  );
}

/** Shows which machines hold the wanted rules, and updates as they are verified. */
export function Publication({ ruleSet, wanted, nameOf }: { ruleSet: RuleSet; wanted: Wanted; nameOf: MachineNames }) {
  const status = useRemote(
    async (signal) => {
      const { kinds, ...notes } = await body(api.GET("/rules/status", { params: { query: ruleSet }, signal }));
      return kinds[0] && { ...kinds[0], ...notes };
    },
    { subject: [ruleSet, wanted.version] },
  );
  const { data } = status;
  useEffect(() => {
    if (!data?.pending || serverNow() - secondOf(wanted.time) > WATCH_SECONDS) return;
    const pause = setTimeout(status.reload, WATCH_PAUSE_MS);
    return () => clearTimeout(pause);
  }, [data]);
  const summary = (
    <span role="status">
      {data && (
        <Badge
          tone={
            status.problem
              ? "quiet"
              : data.warnings
                ? "warn"
                : data.verified === data.expected
                  ? "good"
                  : data.verified + data.pending === data.expected
                    ? "info"
                    : "warn"
          }
        >
          {t("Version {version}: {verified} of {expected} verified", {
            version: data.version,
            verified: data.verified,
            expected: data.expected,
          })}
        </Badge>
      )}{" "}
      {data?.checked && <small class="muted">{t("read {time}", { time: relative(data.checked) })}</small>}
    </span>
  );
  const overwritable = (data?.source && data.problem) || data?.machines.some((row) => row.state === "drift");
  const republish = may("editor", ruleSet.app) && overwritable && (
    <DialogOpener label={t("Publish again")}>
      {(onClose) => (
        <StepDialog
          step="republish"
          title={t("Publish again")}
          effect={t("This overwrites what was changed from outside.")}
          {...{ ruleSet, wanted, nameOf, onClose }}
        />
      )}
    </DialogOpener>
  );
  return (
    <Card title={t("Verification")} note={summary} actions={republish}>
      <Delivery of={data} {...{ ruleSet, wanted, nameOf }} />
      <Loaded of={status}>
        {({ problem, machines, uncopied, warnings, vanished, vanishedUnknown }) => (
          <>
            {uncopied && (
              <Notice tone="warn" title={t("Not yet copied to the store")}>
                <p>{t("The latest change is in force, but could be lost with the coordinator's data.")}</p>
              </Notice>
            )}
            {problem && (
              <Notice tone="bad" title={t("The services' data source is not as wanted")}>
                <p>
                  <Message of={problem} />
                </p>
              </Notice>
            )}
            {vanished && <Vanished of={vanished} />}
            {vanishedUnknown && <p class="muted">{t("The store does not answer, so machines that have lately left are not listed.")}</p>}
            <Warnings of={warnings} />
            <Results ruleSet={ruleSet} machines={machines} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
