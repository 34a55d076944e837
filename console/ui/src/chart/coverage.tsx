import type { Schemas } from "../api/client";
import { Badge, Notice } from "../components/Notice";
import { period } from "../text/format";
import { labelFor, t } from "../text/translate";
import { type Range, secondOf } from "../view/location";

type Missing = Schemas["Missing"];

/** Gives a machine's host name by its address. */
export type MachineNames = (address: string) => string;

/** Names machines by their hosts, with the port where a host has several. */
export function hostNames(machines: { address: string; hostname?: string }[]): Map<string, string | undefined> {
  const hosts = Map.groupBy(machines, ({ hostname }) => hostname);
  return new Map(
    machines.map(({ address, hostname }) => [
      address,
      hostname && hosts.get(hostname)?.length !== 1 ? `${hostname}${address.slice(address.lastIndexOf(":"))}` : hostname,
    ]),
  );
}

export function causeText(cause: string): string {
  return labelFor(cause, {
    not_collected: t("not collected yet; it can still fill in"),
    not_listening: t("Muster may have missed a heartbeat"),
    expired: t("older than this detail is kept"),
    broken_log_line: t("the service's log has a broken line"),
    over_reply_cap: t("more lines than one reply can hold"),
    log_rolled: t("the log rolled over before it was read"),
    shared_log: t("another process wrote to the same log"),
    clock_stepped: t("the machine's clock jumped"),
    unread_tail: t("the machine left before its log was read"),
    too_late: t("the data came too late"),
    no_metric_log: t("the service wrote no metric log"),
    shared_address: t("processes on several hosts announced this address"),
    first_second: t("Sentinel does not serve the first second of a new log"),
  });
}

const reason = ({ machine, cause, knownCollected }: Missing, nameOf?: MachineNames) =>
  knownCollected
    ? t("Muster may have missed a heartbeat; every known machine was collected")
    : `${machine ? `${nameOf?.(machine) ?? machine}: ` : ""}${causeText(cause)}`;

/** How well an answer, or one app's row of it, is covered. */
export type Covered = Schemas["Tally"] & Partial<Pick<Schemas["Coverage"], "missing" | "missingOmitted">>;

const missingFrom = (missing: Missing[], name: string) => missing.filter(({ app }) => !app || app === name);

/** A page's rows, each with the missing ranges that concern its app. */
export const coveredApps = ({ apps, coverage: { missing, missingOmitted } }: Schemas["AppPage"]) =>
  apps.map((row) => ({ ...row, missing: missingFrom(missing, row.app), missingOmitted }));

/** The part of an answer's coverage that concerns one app, or undefined if nothing of that app is missing. */
export function coverageOfApp(coverage: Schemas["Coverage"], app: string): Covered | undefined {
  const missing = missingFrom(coverage.missing, app);
  if (coverage.missingOmitted || missing.length === coverage.missing.length) return coverage;
  if (missing.length === 0) return undefined;
  return { ...coverage, missing, state: missing.every(({ knownCollected }) => knownCollected) ? "unknown" : coverage.state };
}

/** Whether all that can be missing is a machine that Muster never heard of. */
export const exactForKnown = ({ state, missing = [], missingOmitted }: Covered) =>
  state === "unknown" && !missingOmitted && missing.length > 0 && missing.every(({ knownCollected }) => knownCollected);

/** The distinct reasons why data is missing in a range. */
export function reasonsIn(coverage: Schemas["Coverage"], { from, to }: Range, nameOf?: MachineNames, machine?: string): string[] {
  const touching = coverage.missing.filter(
    (missing) =>
      secondOf(missing.from) < to && secondOf(missing.to) > from && (!machine || !missing.machine || missing.machine === machine),
  );
  return [...new Set(touching.map((missing) => reason(missing, nameOf)))];
}

/** The badge for a state of coverage. `incomplete` says how much there is, if data is missing. */
export function CoverageBadge({ state, incomplete }: { state: Covered["state"]; incomplete: string }) {
  if (state === "unknown") return <Badge tone="quiet">{t("Partly unknown")}</Badge>;
  if (state === "provisional") return <Badge tone="good">{t("Nothing missing so far")}</Badge>;
  if (state === "complete") return <Badge tone="good">{t("Complete")}</Badge>;
  return <Badge tone="warn">{incomplete}</Badge>;
}

export function Completeness(coverage: Covered) {
  const { state, collected, expected } = coverage;
  if (exactForKnown(coverage)) return <Badge tone="info">{t("Exact for known machines")}</Badge>;
  return <CoverageBadge state={state} incomplete={t("{collected} of {expected} complete", { collected, expected })} />;
}

const MAX_LISTED = 3;

/** Lists the latest ranges with missing data, and their causes. */
export function CoverageNotice({ of, nameOf, lastWeek }: { of: Schemas["Coverage"]; nameOf?: MachineNames; lastWeek?: boolean }) {
  if (of.missing.length === 0) return null;
  const exact = !lastWeek && exactForKnown(of);
  const incomplete = lastWeek ? t("Last week is incomplete where a chart's lower edge is hatched") : t("Hatched time is incomplete");
  const others = of.missing.length - MAX_LISTED + (of.missingOmitted ?? 0);
  return (
    <Notice
      tone={of.state === "incomplete" ? "warn" : "info"}
      title={exact ? t("The figures are exact for every known machine") : incomplete}
    >
      {exact && (
        <p>{t("Muster may have missed heartbeats in the hatched time. Only a machine that it never heard of would be missing.")}</p>
      )}
      <ul>
        {of.missing.slice(-MAX_LISTED).map((missing) => (
          <li>
            <span class="time">{period(missing.from, missing.to)}</span> {reason(missing, nameOf)}
          </li>
        ))}
        {others > 0 && <li>{t("and {n} earlier: point at a chart to see why", { n: others })}</li>}
      </ul>
    </Notice>
  );
}
