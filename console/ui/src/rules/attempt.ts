// The steps of a change of rules. Only what a preview has shown is ever saved.
import { asProblem, type Problem, type Schemas } from "../api/client";
import type { ChangeOptions, Outcome, Wanted } from "./requests";
import type { Rule } from "./rule";

/** The canary percentage that reaches all machines, and so ends the canary. */
export const EVERYWHERE = 100;

export interface Rollout {
  /** Seconds until the change goes back, 0 for never, or what becomes of the expiry that a rule already has. */
  expiry: number | "stays" | "ends";
  /** A percentage of the machines. 0 is all, without ending a canary of other rules. */
  canary: number;
  /** For how many seconds a canary is judged. Without it, a person promotes the canary. */
  judge?: number;
  /** The Unix second at which the change starts, as a plan. Without it, the change is made now. */
  at?: number;
}

/** A plan's answer has only some of an outcome's fields, and no version. */
export type Answer = Partial<Outcome>;

export const isCanary = (percent: number) => percent > 0 && percent < EVERYWHERE;

/** Whether a change has to be confirmed with `shared`. */
export const reachesOthers = ({ reaches }: Pick<Answer, "reaches"> = {}) => Boolean(reaches?.some(({ app }) => app));

export interface Attempt {
  /** The version that the user edits, and the rule in it if the change is of one rule. */
  origin: Wanted;
  rule?: Rule;
  /** The version that the change is to follow. */
  latest: Wanted;
  rollout: Rollout;
  /** The change touches a temporary rule, so the user says whether that expiry stays or ends. */
  temporary?: boolean;
  /** The expiry that was to stay has ended meanwhile. */
  lapsed?: boolean;
  /** What others have saved since the origin. */
  theirs?: Schemas["RuleComparison"];
  preview?: Answer;
  problem?: Problem;
  /** Unknown means that no answer came. The same request can then be sent again. */
  saved?: "yes" | "unknown";
}

export type Send = (options: ChangeOptions, attempt: Attempt) => Promise<Answer>;

export interface Server {
  send: Send;
  /** Loads the latest version, and how it differs from an earlier one. */
  since: (version: number) => Promise<Pick<Attempt, "latest" | "theirs">>;
}

/** How often a preview starts over because of other editors, before it shows the refusal. */
const MAX_TRIES = 5;

function optionsOf({ latest, rollout: { expiry, canary, judge } }: Attempt): ChangeOptions {
  const lifetime = typeof expiry === "string" ? { expiry } : { expiresIn: expiry ? `${expiry}s` : undefined };
  return {
    ifVersion: latest.version,
    canaryPercent: canary || undefined,
    judge: judge && isCanary(canary) ? `${judge}s` : undefined,
    ...lifetime,
  };
}

const isStale = ({ details }: Problem, { latest }: Attempt) => (details.currentVersion ?? latest.version) !== latest.version;

async function caughtUp(attempt: Attempt, server: Server): Promise<Attempt> {
  const { latest, theirs } = await server.since(attempt.origin.version);
  // A change that was meant for the canary must not narrow it again after someone has widened it.
  const follows = latest.canary && attempt.rollout.canary === attempt.latest.canary?.percent;
  const canary = (follows && latest.canary?.percent) || attempt.rollout.canary;
  const stillTemporary = latest.reverts?.some(({ id }) => !attempt.rule || id === attempt.rule.id);
  if (attempt.rollout.expiry === "stays" && !stillTemporary) {
    return { ...attempt, latest, theirs, temporary: false, lapsed: true, rollout: { ...attempt.rollout, expiry: 0, canary } };
  }
  return { ...attempt, latest, theirs, rollout: { ...attempt.rollout, canary } };
}

/** Does a dry run on the latest version. An expiry that the user has not decided on stays. */
export async function previewed(from: Attempt, server: Server, tries = MAX_TRIES): Promise<Attempt> {
  const attempt = { ...from, preview: undefined, problem: undefined, saved: undefined };
  try {
    return { ...attempt, preview: await server.send({ ...optionsOf(attempt), dryRun: true }, attempt) };
  } catch (error) {
    const problem = asProblem(error);
    if (isStale(problem, attempt) && tries > 1) {
      return caughtUp(attempt, server).then(
        (next) => previewed(next, server, tries - 1),
        (failure) => ({ ...attempt, problem: asProblem(failure) }),
      );
    }
    if (problem.details.field !== "expiry" || attempt.rollout.expiry !== 0) return { ...attempt, problem };
    return previewed({ ...attempt, temporary: true, rollout: { ...attempt.rollout, expiry: "stays" } }, server, tries);
  }
}

/** Whether the preview shows something to save. */
export const canConfirm = ({ preview }: Attempt) => Boolean(preview?.changed);

/** Saves what the preview showed. If that no longer holds, it saves nothing and previews again. */
export async function confirmed(attempt: Attempt, reason: string, server: Server): Promise<Attempt> {
  const options = { ...optionsOf(attempt), reason };
  if (options.canaryPercent) options.canaryMachines = attempt.preview?.canary?.machines;
  if (reachesOthers(attempt.preview)) options.shared = true;
  try {
    const outcome = await server.send(options, attempt);
    const inForce = outcome.changed || (outcome.repeated && !outcome.latest);
    return { ...attempt, preview: outcome, problem: undefined, saved: inForce ? "yes" : undefined };
  } catch (error) {
    const problem = asProblem(error);
    if (problem.status === 0 || problem.status >= 500) return { ...attempt, problem, saved: "unknown" };
    if (problem.status !== 409) return { ...attempt, problem };
    const next = await previewed(attempt, server);
    return isStale(problem, attempt) ? next : { ...next, problem: next.problem ?? problem };
  }
}

/** After a conflict, makes the other editor's rule the one that the user edits. */
export const ontoTheirs = (attempt: Attempt): Attempt => ({
  ...attempt,
  origin: attempt.latest,
  rule: attempt.preview?.conflicts?.[0]?.theirs,
  theirs: undefined,
  preview: undefined,
});
