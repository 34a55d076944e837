import { useState } from "preact/hooks";
import { asProblem, type Problem, type Schemas } from "../api/client";
import { refresh } from "../api/remote";
import { ConfirmButton, Dialog, DialogButtons, ReasonInput } from "../components/Dialog";
import { Input, preventingDefault, Select } from "../components/fields";
import { ProblemNotice } from "../components/Loaded";
import { Notice } from "../components/Notice";
import { isCanary, reachesOthers } from "../rules/attempt";
import { CanaryFields } from "../rules/CanaryFields";
import { MaybeSaved } from "../rules/Review";
import { same } from "../rules/rule";
import { StartFields } from "../rules/StartFields";
import { said } from "../text/messages";
import { t } from "../text/translate";
import { mayDiscard, useLeaveWarning } from "../view/leaving";
import { iso, secondOf } from "../view/location";
import { LengthInput } from "./LengthInput";
import { PlanDiff } from "./PlanDiff";
import { PlanTerms } from "./PlanTerms";
import { lengthOf } from "./plan";
import { RowFields } from "./RowFields";
import { type Plan, savePlan } from "./requests";
import { BLANK, draftsOf, type Mistake, mistakeIn, placeOf, type Row, rowsOf } from "./rows";

interface Form {
  name: string;
  at?: number;
  length: string;
  expiry?: Plan["expiry"];
  canary: number;
  judge?: number;
  reason: string;
  rows: Row[];
}

function formOf(plan?: Plan): Form {
  if (!plan) return { name: "", length: "", canary: 0, reason: "", rows: [BLANK] };
  const { name, at, expiry, canaryPercent = 0, judgeSeconds, reason = "", parts } = plan;
  return {
    name,
    at: secondOf(at),
    length: lengthOf(plan),
    expiry,
    canary: canaryPercent,
    judge: judgeSeconds,
    reason,
    rows: rowsOf(parts),
  };
}

function termsOf({ name, at, length, expiry, canary, judge, reason }: Form): Omit<Schemas["PlanProposal"], "parts"> {
  return {
    name: name.trim() || undefined,
    at: at === undefined ? undefined : iso(at),
    ...(length.trim() ? { expiresIn: length.trim() } : { expiry }),
    canaryPercent: canary || undefined,
    judge: judge && isCanary(canary) ? `${judge}s` : undefined,
    reason,
  };
}

function TermFields({ form, asksExpiry, set }: { form: Form; asksExpiry: boolean; set: (change: Partial<Form>) => void }) {
  return (
    <div class="fields">
      <Input label={t("Name")} hint={t("Empty: one is made up.")} maxLength={100} value={form.name} onChange={(name) => set({ name })} />
      <LengthInput value={form.length} onChange={(length) => set({ length })} />
      <StartFields at={form.at} onChange={(at) => set({ at })} />
      <CanaryFields value={form} onChange={set} />
      {(asksExpiry || form.expiry) && !form.length.trim() && (
        <Select
          label={t("Keep a rule that is temporary now")}
          value={form.expiry ?? ""}
          choices={[
            ["", t("Choose…")],
            ["stays", t("Until the expiry that it has")],
            ["ends", t("For good: the expiry ends")],
          ]}
          onChange={(expiry) => set({ expiry: expiry || undefined })}
        />
      )}
    </div>
  );
}

/** The button that had the focus is gone once the dry run is shown. */
const focus = (element: HTMLElement | null) => element?.focus();

interface Props {
  /** A scheduled plan whose counts are to change. It is read when the dialog opens. */
  plan?: Plan;
  onClose: () => void;
  onSaved: (name: string) => void;
}

/** Writes a plan, shows its dry run, and saves just what that was of. */
export function PlanEditor({ plan, onClose, onSaved }: Props) {
  const [stored] = useState(plan);
  const [form, setForm] = useState(formOf(stored));
  const [shown, setShown] = useState<{ sent: Schemas["PlanProposal"]; answer: Plan }>();
  const [{ busy, problem, mistake }, setState] = useState<{ busy?: boolean; problem?: Problem; mistake?: Mistake }>({});
  const unsaved = !same(form, formOf(stored));
  useLeaveWarning(unsaved);
  const cancel = () => (!unsaved || mayDiscard()) && onClose();
  const set = (change: Partial<Form>) => {
    setForm({ ...form, ...change });
    if (change.rows) setState({ busy });
  };
  const drafts = draftsOf(form.rows, stored?.parts);

  async function attempt(send: () => Promise<void>) {
    setState({ busy: true });
    await send().then(
      () => setState({}),
      (error) => setState({ problem: asProblem(error) }),
    );
  }
  function review() {
    const found = mistakeIn(form.rows);
    if (found) return setState({ mistake: found });
    const sent = { ...termsOf(form), parts: drafts.map(({ part }) => part), ifRevision: stored?.revision };
    return attempt(async () => setShown({ sent, answer: await savePlan({ ...sent, dryRun: true }) }));
  }

  if (shown) {
    const { sent, answer } = shown;
    const shared = answer.parts.some(reachesOthers) || undefined;
    const save = async () => {
      const { name } = await savePlan({ ...sent, shared, ifRevision: answer.revision });
      refresh();
      onSaved(name);
    };
    return (
      <Dialog wide title={`${t("Plan:")} ${answer.name}`} onClose={cancel}>
        <form key="confirm" class="stack" tabIndex={-1} ref={focus} onSubmit={preventingDefault(() => attempt(save))}>
          {answer.repeated && <Notice tone="info" title={t("This is saved already, as the plan {name}", { name: answer.name })} />}
          {!stored && !answer.repeated && answer.revision > 0 && (
            <Notice tone="warn" title={t("This replaces the plan of the same name")} />
          )}
          <PlanTerms of={answer} startsNow={!sent.at} />
          <section class="stack" aria-label={t("What changes")}>
            <PlanDiff parts={answer.parts} />
          </section>
          <ProblemNotice problem={problem} />
          {problem && (problem.status === 0 || problem.status >= 500) && <MaybeSaved />}
          <DialogButtons onCancel={cancel}>
            <button type="button" onClick={() => setShown(undefined)}>
              {t("Back")}
            </button>
            <ConfirmButton disabled={busy} label={sent.at ? t("Save the plan") : t("Start it now")} />
          </DialogButtons>
        </form>
      </Dialog>
    );
  }
  const place = problem && placeOf(drafts, problem.details);
  return (
    <Dialog wide title={stored ? t("Change the counts") : t("New plan")} onClose={cancel}>
      <form key="write" class="stack" onSubmit={preventingDefault(review)}>
        {!stored && <TermFields form={form} asksExpiry={problem?.details.field === "expiry"} set={set} />}
        <RowFields
          rows={form.rows}
          mistake={place ? { ...place, text: said(problem.message) } : mistake}
          onChange={(rows) => set({ rows })}
        />
        <ReasonInput value={form.reason} onChange={(reason) => set({ reason })} />
        {!place && <ProblemNotice problem={problem} />}
        <DialogButtons onCancel={cancel}>
          <button type="submit" class="primary" disabled={busy || drafts.length === 0}>
            {t("Review")}
          </button>
        </DialogButtons>
      </form>
    </Dialog>
  );
}
