import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { actorText } from "../access/actions";
import { Dialog, DialogButtons, ReasonInput } from "../components/Dialog";
import { preventingDefault, Select } from "../components/fields";
import { Loading, ProblemNotice } from "../components/Loaded";
import { Notice } from "../components/Notice";
import { duration } from "../text/format";
import { t } from "../text/translate";
import { type Change, type SendChange, useChange } from "./change";
import { Diff } from "./Diff";
import type { Wanted } from "./requests";
import type { RuleSet } from "./rule";

const EXPIRIES = [300, 900, 1800, 3600, 4 * 3600, 86400, 7 * 86400];
const CANARIES = [1, 5, 10, 25, 50];

export function Conflict({ ruleSet, change: { theirs } }: { ruleSet: RuleSet; change: Change }) {
  if (!theirs) return null;
  return (
    <Notice
      tone="warn"
      title={t("{author} saved version {n} while you were editing", { author: actorText(theirs.author), n: theirs.version })}
    >
      {theirs.reason && <q>{theirs.reason}</q>}
      <Diff kind={ruleSet.kind} changes={theirs.diff} />
      <p role="alert">{t("Nothing of yours is lost or saved. It now goes on top of theirs: check it again.")}</p>
    </Notice>
  );
}

interface ReviewProps {
  ruleSet: RuleSet;
  change: Change;
  onBack?: () => void;
  onCancel: () => void;
  onSaved: () => void;
  /** Shown below the diff. */
  children?: ComponentChildren;
}

/** The last step of every change of rules: the diff, the expiry, the canary and the reason. */
export function Review({ ruleSet, change, onBack, onCancel, onSaved, children }: ReviewProps) {
  const { rollout, setRollout, preview, problem, busy } = change;
  const submit = async () => (preview ? (await change.publish()) && onSaved() : change.review());
  return (
    <form class="stack" onSubmit={preventingDefault(submit)}>
      <Conflict ruleSet={ruleSet} change={change} />
      <h3>{t("What changes")}</h3>
      {preview ? <Diff kind={ruleSet.kind} changes={preview.diff} /> : busy && <Loading />}
      {children}
      <div class="fields">
        <Select
          label={t("Keep it")}
          hint={rollout.expiry ? t("Then it goes back by itself.") : undefined}
          value={rollout.expiry}
          choices={[
            [0, t("Until it is changed")],
            ...EXPIRIES.map((seconds) => [seconds, t("For {time}", { time: duration(seconds) })] as const),
          ]}
          onChange={(expiry) => setRollout({ ...rollout, expiry })}
        />
        <Select
          label={t("Send it to")}
          hint={rollout.canary ? t("The others get it when you promote it.") : undefined}
          value={rollout.canary}
          choices={[
            [0, t("All machines")],
            ...[...new Set([...CANARIES, rollout.canary || 1])].map((n) => [n, t("A canary: {n}% first", { n })] as const),
          ]}
          onChange={(canary) => setRollout({ ...rollout, canary })}
        />
      </div>
      <ReasonInput autoFocus value={rollout.reason} onChange={(reason) => setRollout({ ...rollout, reason })} />
      <ProblemNotice problem={problem} />
      <DialogButtons onCancel={onCancel}>
        {onBack && (
          <button type="button" onClick={onBack}>
            {t("Back")}
          </button>
        )}
        <button type="submit" class="primary" disabled={busy}>
          {preview || busy ? t("Publish") : t("Try again")}
        </button>
      </DialogButtons>
    </form>
  );
}

/** A change that needs no form. */
export function ReviewDialog({
  title,
  ruleSet,
  wanted,
  send,
  canary,
  onClose,
}: {
  title: string;
  ruleSet: RuleSet;
  wanted: Wanted;
  send: SendChange;
  canary?: number;
  onClose: () => void;
}) {
  const change = useChange(ruleSet, wanted, send, canary);
  useEffect(() => void change.review(), []);
  return (
    <Dialog wide title={title} onClose={onClose}>
      <Review ruleSet={ruleSet} change={change} onCancel={onClose} onSaved={onClose} />
    </Dialog>
  );
}
