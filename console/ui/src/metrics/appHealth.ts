import type { Incident } from "../alerts/incident";
import type { Schemas } from "../api/client";
import type { Covered } from "../chart/coverage";
import type { Tone } from "../components/Notice";
import { percent } from "../text/format";
import { t } from "../text/translate";
import { collected, type Measures } from "./measures";

type Machines = Schemas["TargetApp"];

/** An app's health, from its traffic in the range, and its current machines and incidents. It may have only one of these. */
export interface AppHealth {
  app: string;
  measures?: Measures;
  tally?: Covered;
  /** Undefined while the machines are loading or have failed to. */
  machines?: Machines;
  /** False in the same case for what is firing. */
  alertsKnown: boolean;
  /** The worst first. */
  issues: { tone: Tone; text: string; ofAlerts?: boolean }[];
  /** Higher is worse. */
  rank: number;
}

/** The shares of blocked and of failed calls at which an app is shown as bad. A fifth of BAD_ERRORS is a warning. */
const [BAD_BLOCKS, BAD_ERRORS] = [0.01, 0.05];

/** Machines and incidents are undefined while they are not known. */
function healthOf(app: string, traffic?: Schemas["App"], machines?: Machines, allPaused = false, incidents?: Incident[]): AppHealth {
  const alerts = [...new Set(incidents?.map(({ alert }) => alert))];
  const { block_ratio: blocks = 0, exception_ratio: errors = 0 } = traffic?.measures ?? {};
  const { machines: all = 0, trouble: unhealthy = 0, failing = 0 } = machines ?? {};
  const paused = allPaused && all > 0;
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
    { found: machines?.machines === 0 && Boolean(traffic?.expected), bad: false, text: t("No machine now") },
    { found: unhealthy > 0 && !paused, bad: failing === all, text: t("{n} {n|machine|machines} in trouble", { n: unhealthy }) },
    { found: unhealthy === 0 && traffic?.state === "incomplete", bad: false, text: t("Data is missing") },
  ]
    .filter(({ found }) => found)
    .sort((a, b) => Number(b.bad) - Number(a.bad));
  const level = issues[0] ? 1 + Number(issues[0].bad) : 0;
  const rank = level && 8 * level + 4 * Number(alerts.length > 0) + blocks + errors + unhealthy / (all || 1);
  return {
    app,
    measures: traffic && collected(traffic.measures, traffic),
    tally: traffic,
    machines,
    alertsKnown: incidents !== undefined,
    rank,
    issues: issues.map(({ bad, text, ofAlerts }) => ({ tone: bad ? "bad" : "warn", text, ofAlerts })),
  };
}

/** Returns the busiest app first, so that apps of equal rank keep that order in the table. */
export function healthOfApps(apps: Schemas["App"][] = [], announced?: Schemas["TargetApps"], open?: Incident[]): AppHealth[] {
  const [traffic, machines] = [new Map(apps.map((row) => [row.app, row])), new Map(announced?.apps.map((row) => [row.app, row]))];
  const incidents = Map.groupBy(open ?? [], ({ app }) => app ?? "");
  incidents.delete(""); // that of blindness
  const machinesOf = (app: string) => announced && (machines.get(app) ?? { app, machines: 0, failing: 0, trouble: 0, appTypes: [] });
  return [...new Set([...traffic.keys(), ...machines.keys(), ...incidents.keys()])]
    .map((app) => healthOf(app, traffic.get(app), machinesOf(app), announced?.paused, open && (incidents.get(app) ?? [])))
    .sort((a, b) => (b.measures?.qps ?? 0) - (a.measures?.qps ?? 0));
}
