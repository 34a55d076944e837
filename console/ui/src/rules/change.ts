import { useState } from "preact/hooks";
import { asProblem, type Problem, type Schemas } from "../api/client";
import { refresh } from "../api/remote";
import { type ChangeOptions, loadRules, loadVersion, type Outcome, type Wanted } from "./requests";
import type { RuleSet } from "./rule";

/** Sends the user's change, applied to the given version of the rules. */
export type SendChange = (base: Wanted, options: ChangeOptions) => Promise<Outcome>;

export interface Rollout {
  reason: string;
  /** In seconds; 0 is never. */
  expiry: number;
  /** 0 is all machines. */
  canary: number;
}

interface Progress {
  busy?: boolean;
  problem?: Problem;
  /** What the change would do to the base. */
  preview?: Outcome;
}

/**
 * Previews a change with a dry run, and then saves it. If someone else saves first, the change is
 * previewed again on their version, and is not saved until the user confirms it again.
 */
export function useChange(ruleSet: RuleSet, opened: Wanted, send: SendChange, canary = 0) {
  const [openedVersion] = useState(opened.version);
  const [base, setBase] = useState(opened);
  const [theirs, setTheirs] = useState<Schemas["RuleComparison"]>();
  const [rollout, setRollout] = useState<Rollout>({ reason: "", expiry: 0, canary });
  const [progress, setProgress] = useState<Progress>({});

  async function attempt(target: Wanted, dryRun: boolean): Promise<Outcome | undefined> {
    const { reason, expiry, canary } = rollout;
    try {
      const outcome = await send(target, {
        ifVersion: target.version,
        dryRun,
        reason,
        expiresIn: expiry ? `${expiry}s` : undefined,
        canaryPercent: canary || undefined,
      });
      return dryRun ? outcome : undefined;
    } catch (error) {
      if ((asProblem(error).details.currentVersion ?? target.version) === target.version) throw error;
      const [latest = target] = (await loadRules(ruleSet)).kinds;
      setTheirs(await loadVersion({ ...ruleSet, version: latest.version, against: openedVersion }));
      setBase(latest);
      return attempt(latest, true);
    }
  }

  async function run(dryRun: boolean): Promise<Progress> {
    setProgress((old) => ({ busy: true, preview: dryRun ? undefined : old.preview }));
    const result = await attempt(base, dryRun).then(
      (preview): Progress => ({ preview }),
      (error): Progress => ({ problem: asProblem(error), preview: dryRun ? undefined : progress.preview }),
    );
    setProgress(result);
    return result;
  }

  /** Reports whether the change was saved. */
  async function publish(): Promise<boolean> {
    const { preview, problem } = await run(false);
    if (!preview && !problem) refresh();
    return !preview && !problem;
  }

  return { ...progress, theirs, rollout, setRollout, review: () => run(true), publish };
}

export type Change = ReturnType<typeof useChange>;
