import type { ComponentChildren } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { actorText } from "../access/actions";
import type { MachineNames } from "../chart/coverage";
import { ConfirmButton, Dialog, DialogButtons, ReasonInput } from "../components/Dialog";
import { type Choices, preventingDefault, Select } from "../components/fields";
import { Loading, ProblemNotice } from "../components/Loaded";
import { Reason } from "../components/Message";
import { Notice } from "../components/Notice";
import { duration } from "../text/format";
import { t } from "../text/translate";
import { canConfirm, isCanary, type Rollout } from "./attempt";
import { CanaryFields } from "./CanaryFields";
import { type Change, type Plan, useChange } from "./change";
import { Preview, Remarks } from "./Preview";
import { type Step, takeStep, type Wanted } from "./requests";
import type { RuleSet } from "./rule";
import { StartFields } from "./StartFields";

const EXPIRIES = [300, 900, 1800, 3600, 4 * 3600, 86400, 7 * 86400];

function Theirs({ change: { ruleSet, theirs, preview }, nameOf }: { change: Change; nameOf?: MachineNames }) {
  if (!theirs) return null;
  const title = t("{author} saved version {n} while you were editing", { author: actorText(theirs.author), n: theirs.version });
  return (
    <Notice tone="warn" title={title}>
      {theirs.reason && (
        <q>
          <Reason of={theirs} />
        </q>
      )}
      {!preview?.conflicts && (
        <>
          <Preview kind={ruleSet.kind} of={{ groups: theirs.groups, diff: theirs.diff }} nameOf={nameOf} />
          <p role="alert">{t("What is shown below now starts from that version: check it again.")}</p>
        </>
      )}
    </Notice>
  );
}

function RolloutFields({ change, all, schedulable }: { change: Change; all: number; schedulable?: boolean }) {
  const { rollout, temporary, lapsed, latest, problem, choose } = change;
  const lasting: Choices<Rollout["expiry"]> = temporary
    ? [
        ["stays", t("Until the expiry that it has")],
        ["ends", t("For good: the expiry ends")],
      ]
    : [[0, t("Until it is changed")]];
  const over = problem?.details.field === "expiry" || (lapsed && rollout.expiry === 0);
  return (
    <div class="fields">
      <Select<Rollout["expiry"]>
        label={t("Keep it")}
        hint={rollout.expiry && rollout.expiry !== "ends" ? t("Then it goes back by itself.") : undefined}
        mistake={over ? t("That expiry is over. Choose a new one, or keep it for good.") : undefined}
        value={rollout.expiry}
        choices={[...lasting, ...EXPIRIES.map((seconds) => [seconds, t("For {time}", { time: duration(seconds) })] as const)]}
        onChange={(expiry) => choose({ expiry })}
      />
      <CanaryFields value={rollout} all={all} present={latest.canary?.percent} onChange={choose} />
      {schedulable && (
        <StartFields at={rollout.at} hint={t("It is saved as a plan, and starts by itself.")} onChange={(at) => choose({ at })} />
      )}
    </div>
  );
}

export function MaybeSaved() {
  return (
    <Notice tone="warn" title={t("The change may have been saved")}>
      <p>{t("Send it again to find out. It is never saved twice.")}</p>
    </Notice>
  );
}

interface Options {
  nameOf?: MachineNames;
  /** Names the button of a step, which has no choice of expiry or canary. */
  step?: string;
  /** The canary percentage that stands for all machines. */
  all?: number;
  /** Offers a later start. The change must be sent by sendingRules. */
  schedulable?: boolean;
}

interface ReviewProps extends Options {
  change: Change;
  onBack?: () => void;
  /** Offered in a conflict: edit the other editor's rule instead. */
  onTheirs?: () => void;
  onCancel: () => void;
  onSaved: () => void;
  /** Shown below the preview. */
  children?: ComponentChildren;
}

/** The last step of every change of rules: the preview, the expiry, the canary and the reason. */
export function Review({ change, nameOf, step, all = 0, schedulable, onBack, onTheirs, onCancel, onSaved, children }: ReviewProps) {
  const { preview, problem, busy, saved } = change;
  const conflict = Boolean(preview?.conflicts?.length);
  // What the judge expects belongs beside that choice, since the preview may have scrolled out of view.
  const judged = Boolean(change.rollout.judge) && isCanary(change.rollout.canary);
  const submit = async () => {
    if (conflict) await change.overruleTheirs();
    else if (!preview) await change.review();
    else if (await change.publish()) onSaved();
  };
  const saving = step ?? (change.rollout.at === undefined ? t("Publish") : t("Save the plan"));
  const label = conflict ? t("Replace theirs with mine") : preview || busy ? saving : t("Try again");
  return (
    <form class="stack" onSubmit={preventingDefault(submit)}>
      <Theirs change={change} nameOf={nameOf} />
      <section class="stack" aria-label={t("What changes")} aria-busy={busy}>
        <h3>{t("What changes")}</h3>
        {preview ? (
          <Preview kind={change.ruleSet.kind} of={judged ? { ...preview, remarks: undefined } : preview} nameOf={nameOf} />
        ) : (
          busy && <Loading />
        )}
      </section>
      {!conflict && children}
      {!conflict && !step && <RolloutFields change={change} all={all} schedulable={schedulable} />}
      {judged && <Remarks of={preview?.remarks} />}
      <ReasonInput autoFocus value={change.reason} onChange={change.setReason} />
      {problem?.details.field !== "expiry" && <ProblemNotice problem={problem} />}
      {saved === "unknown" && <MaybeSaved />}
      <DialogButtons onCancel={onCancel}>
        {onBack && (
          <button type="button" onClick={onBack}>
            {t("Back")}
          </button>
        )}
        {onTheirs && preview?.conflicts?.[0]?.theirs && (
          <button type="button" onClick={onTheirs}>
            {t("Edit theirs")}
          </button>
        )}
        <ConfirmButton danger={conflict} disabled={busy || Boolean(preview && !conflict && !canConfirm(change))} label={label} />
      </DialogButtons>
    </form>
  );
}

/** A change that needs no form. */
export function ReviewDialog(props: Plan & Options & { title: string; effect?: string; onClose: () => void }) {
  const { title, effect, nameOf, step, all, schedulable, onClose } = props;
  const change = useChange(props);
  useLayoutEffect(() => void change.review(), []);
  return (
    <Dialog wide title={title} onClose={onClose}>
      {effect && <p>{effect}</p>}
      <Review {...{ change, nameOf, step, all, schedulable }} onCancel={onClose} onSaved={onClose} />
    </Dialog>
  );
}

interface StepProps {
  step: Step;
  title: string;
  /** One sentence on what the step is for. */
  effect: string;
  ruleSet: RuleSet;
  wanted: Wanted;
  nameOf?: MachineNames;
  onClose: () => void;
}

/** Previews and confirms an action that needs no rules. */
export function StepDialog({ step, ...props }: StepProps) {
  return <ReviewDialog {...props} step={props.title} send={(options) => takeStep(props.ruleSet, step, options)} />;
}
