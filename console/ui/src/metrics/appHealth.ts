import type { Schemas } from "../api/client";
import type { Covered } from "../chart/coverage";
import type { Tone } from "../components/Notice";
import { isPaused, severity, type Target } from "../machines/targets";
import { percent } from "../text/format";
import { t } from "../text/translate";
import { collected, type Measures } from "./measures";

/** An app's health, from its traffic in the range and its current machines. It may have only one of the two. */
export interface AppHealth {
  app: string;
  measures?: Measures;
  tally?: Covered;
  targets: Target[];
  /** False while the list of machines is loading or has failed. */
  machinesKnown: boolean;
  /** The worst first. */
  issues: { tone: Tone; text: string }[];
  /** Higher is worse. */
  rank: number;
}

/** The shares of blocked and of failed calls at which an app is shown as bad. A fifth of BAD_ERRORS is a warning. */
const [BAD_BLOCKS, BAD_ERRORS] = [0.01, 0.05];

function healthOf(app: string, traffic: Schemas["App"] | undefined, targets: Target[], machinesKnown: boolean): AppHealth {
  const { block_ratio: blocks = 0, exception_ratio: errors = 0 } = traffic?.measures ?? {};
  const unhealthy = targets.filter(severity).length;
  const allFail = targets.every((target) => target.state === "failing");
  const paused = targets.some(isPaused);
  const issues = [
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
  const rank = level && 4 * level + blocks + errors + unhealthy / (targets.length || 1);
  return {
    app,
    measures: traffic && collected(traffic.measures, traffic),
    tally: traffic,
    targets,
    machinesKnown,
    rank,
    issues: issues.map(({ bad, text }) => ({ tone: bad ? "bad" : "warn", text })),
  };
}

/** Returns the busiest app first, so that apps of equal rank keep that order in the table. */
export function healthOfApps(apps: Schemas["App"][] = [], targets?: Target[]): AppHealth[] {
  const [traffic, machines] = [new Map(apps.map((row) => [row.app, row])), Map.groupBy(targets ?? [], (target) => target.app)];
  return [...new Set([...traffic.keys(), ...machines.keys()])]
    .map((app) => healthOf(app, traffic.get(app), machines.get(app) ?? [], targets !== undefined))
    .sort((a, b) => (b.measures?.qps ?? 0) - (a.measures?.qps ?? 0));
}
