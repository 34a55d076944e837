import type { Incident } from "../alerts/incident";
import type { Schemas } from "../api/client";
import type { Covered } from "../chart/coverage";
import type { Tone } from "../components/Notice";
import { isPaused, severity, type Target } from "../machines/targets";
import { percent } from "../text/format";
import { t } from "../text/translate";
import { collected, type Measures } from "./measures";

/** An app's health, from its traffic in the range, and its current machines and incidents. It may have only one of these. */
export interface AppHealth {
  app: string;
  measures?: Measures;
  tally?: Covered;
  targets: Target[];
  /** False while the list of machines is loading or has failed. */
  machinesKnown: boolean;
  /** The same for what is firing. */
  alertsKnown: boolean;
  /** The worst first. */
  issues: { tone: Tone; text: string; ofAlerts?: boolean }[];
  /** Higher is worse. */
  rank: number;
}

/** The shares of blocked and of failed calls at which an app is shown as bad. A fifth of BAD_ERRORS is a warning. */
const [BAD_BLOCKS, BAD_ERRORS] = [0.01, 0.05];

/** Machines and incidents are undefined while they are not known. */
function healthOf(app: string, traffic?: Schemas["App"], machines?: Target[], incidents?: Incident[]): AppHealth {
  const [targets, machinesKnown] = [machines ?? [], machines !== undefined];
  const alerts = [...new Set(incidents?.map(({ alert }) => alert))];
  const { block_ratio: blocks = 0, exception_ratio: errors = 0 } = traffic?.measures ?? {};
  const unhealthy = targets.filter(severity).length;
  const allFail = targets.every((target) => target.state === "failing");
  const paused = targets.some(isPaused);
  const issues = [
    {
      found: alerts.length > 0,
      bad: Boolean(incidents?.some(({ severity }) => severity === "critical")),
      text: t("{n} {n|alert|alerts} firing", { n: alerts.length }),
      ofAlerts: true,
    },
    { found: blocks > 0, bad: blocks >= BAD_BLOCKS, text: t("{share} blocked", { share: percent(blocks) }) },
    { found: errors >= BAD_ERRORS / 5, bad: errors >= BAD_ERRORS, text: t("{share} errors", { share: percent(errors) }) },
    { found: paused, bad: true, text: t("Collection is paused") },
    { found: machinesKnown && targets.length === 0 && Boolean(traffic?.expected), bad: false, text: t("No machine now") },
    { found: unhealthy > 0 && !paused, bad: allFail, text: t("{n} {n|machine|machines} in trouble", { n: unhealthy }) },
    { found: unhealthy === 0 && traffic?.state === "incomplete", bad: false, text: t("Data is missing") },
  ]
    .filter(({ found }) => found)
    .sort((a, b) => Number(b.bad) - Number(a.bad));
  const level = issues[0] ? 1 + Number(issues[0].bad) : 0;
  const rank = level && 8 * level + 4 * Number(alerts.length > 0) + blocks + errors + unhealthy / (targets.length || 1);
  return {
    app,
    measures: traffic && collected(traffic.measures, traffic),
    tally: traffic,
    targets,
    machinesKnown,
    alertsKnown: incidents !== undefined,
    rank,
    issues: issues.map(({ bad, text, ofAlerts }) => ({ tone: bad ? "bad" : "warn", text, ofAlerts })),
  };
}

/** Returns the busiest app first, so that apps of equal rank keep that order in the table. */
export function healthOfApps(apps: Schemas["App"][] = [], targets?: Target[], open?: Incident[]): AppHealth[] {
  const [traffic, machines] = [new Map(apps.map((row) => [row.app, row])), Map.groupBy(targets ?? [], (target) => target.app)];
  const incidents = Map.groupBy(open ?? [], ({ app }) => app ?? "");
  incidents.delete(""); // that of blindness
  return [...new Set([...traffic.keys(), ...machines.keys(), ...incidents.keys()])]
    .map((app) => healthOf(app, traffic.get(app), targets && (machines.get(app) ?? []), open && (incidents.get(app) ?? [])))
    .sort((a, b) => (b.measures?.qps ?? 0) - (a.measures?.qps ?? 0));
}
