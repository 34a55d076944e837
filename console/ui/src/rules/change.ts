import { useRef, useState } from "preact/hooks";
import { refresh } from "../api/remote";
import { type Attempt, canConfirm, confirmed, ontoTheirs, previewed, type Rollout, type Send, type Server } from "./attempt";
import { loadRules, loadVersion, saveRules, type Wanted } from "./requests";
import { rolloutFor } from "./rollout";
import type { Rule, RuleSet } from "./rule";
import { schedule } from "./schedule";

export interface Plan {
  ruleSet: RuleSet;
  /** Read when the dialog opens. Later versions are taken up only by a new preview. */
  wanted: Wanted;
  /** The rule that is changed, if it is one that exists. */
  rule?: Rule;
  rollout?: Rollout;
  send: Send;
}

/** Sends a list that is made from the origin's. Muster merges it with what others have saved since. With a start, it becomes a plan. */
export const sendingRules =
  (ruleSet: RuleSet, edit: (attempt: Attempt) => Pick<Parameters<typeof saveRules>[1], "rules" | "retime">): Send =>
  (options, attempt) => {
    const change = {
      ...options,
      ...edit(attempt),
      baseVersion: attempt.origin.version === options.ifVersion ? undefined : attempt.origin.version,
      outsideCanary: attempt.latest.canary && !options.canaryPercent ? true : undefined,
    };
    const { at } = attempt.rollout;
    return at === undefined ? saveRules(ruleSet, change) : schedule(ruleSet, change, at);
  };

/** Keeps a dialog's attempt at a change. */
export function useChange({ ruleSet, wanted, rule, rollout = rolloutFor(wanted, rule ? [Number(rule.id)] : []), send }: Plan) {
  const [attempt, setAttempt] = useState<Attempt>({ origin: wanted, latest: wanted, rule, rollout, temporary: rollout.expiry === "stays" });
  const [busy, setBusy] = useState(false);
  const [reason, setReason] = useState("");
  const newest = useRef<Promise<Attempt> | undefined>(undefined);
  const server: Server = {
    send,
    async since(against) {
      const [latest = wanted] = (await loadRules(ruleSet)).kinds;
      return { latest, theirs: await loadVersion({ ...ruleSet, version: latest.version, against }) };
    },
  };

  // The form can change while a preview is on its way, and a confirmation must send what was previewed.
  const previewedBy = useRef(server);

  /** The answer to a request is dropped if the user has made a later choice. */
  async function follow(request: Promise<Attempt>): Promise<Attempt> {
    newest.current = request;
    setBusy(true);
    const next = await request;
    if (newest.current === request) {
      newest.current = undefined;
      setAttempt(next);
      setBusy(false);
    }
    return next;
  }

  function review(from = attempt) {
    setAttempt(from);
    previewedBy.current = server;
    return follow(previewed(from, server));
  }

  /** Reports whether the change was saved. */
  async function publish(): Promise<boolean> {
    if (newest.current || !canConfirm(attempt)) return false;
    const { saved } = await follow(confirmed(attempt, reason, previewedBy.current));
    if (saved === "yes") refresh();
    return saved === "yes";
  }

  return {
    ...attempt,
    ruleSet,
    busy,
    reason,
    setReason,
    publish,
    review: () => review(),
    choose: (choice: Partial<Rollout>) => review({ ...attempt, rollout: { ...attempt.rollout, ...choice } }),
    overruleTheirs: () => review(ontoTheirs(attempt)),
    startFromTheirs: () => setAttempt(ontoTheirs(attempt)),
  };
}

export type Change = ReturnType<typeof useChange>;
