import { useState } from "preact/hooks";
import { useRemote } from "../api/remote";
import { may } from "../api/session";
import { ChangeDialog } from "../components/Dialog";
import { Loaded } from "../components/Loaded";
import { reachesOthers } from "../rules/attempt";
import { StartTime } from "../rules/StartFields";
import { t } from "../text/translate";
import { iso, secondOf } from "../view/location";
import { LengthInput } from "./LengthInput";
import { PlanDiff } from "./PlanDiff";
import { PlanEditor } from "./PlanEditor";
import { lengthOf } from "./plan";
import { movePlan, type Plan, undoPlan } from "./requests";

interface Props {
  plan: Plan;
  onClose: () => void;
}

function MoveDialog({ plan, onClose }: Props) {
  const [seen] = useState(plan);
  const [at, setAt] = useState(secondOf(seen.at));
  const [length, setLength] = useState(lengthOf(seen));
  const move = () => movePlan(seen.name, { at: iso(at), expiresIn: length.trim() || undefined, ifRevision: seen.revision });
  const unchanged = at === secondOf(seen.at) && length.trim() === lengthOf(seen);
  return (
    <ChangeDialog withoutReason title={t("Change the time")} disabled={unchanged} change={move} onClose={onClose}>
      <StartTime at={at} onChange={setAt} />
      <LengthInput required={Boolean(seen.until)} value={length} onChange={setLength} />
    </ChangeDialog>
  );
}

const hasStarted = ({ parts }: Plan) => parts.some(({ state }) => state !== "scheduled");
const undoText = (plan: Plan) => (hasStarted(plan) ? t("Undo the plan") : t("Cancel the plan"));

/** If the plan starts or is saved again meanwhile, the dialog shows a new dry run. */
function UndoDialog({ plan, onClose }: Props) {
  const { name, revision } = plan;
  const dryRun = useRemote((signal) => undoPlan(name, { dryRun: true }, signal), {
    subject: [name, revision, hasStarted(plan)],
    every: Infinity,
  });
  const shared = dryRun.data?.parts.some(reachesOthers) || undefined;
  const undo = (reason: string) => undoPlan(name, { reason, shared, ifRevision: dryRun.data?.revision });
  return (
    <ChangeDialog wide danger title={undoText(plan)} disabled={!dryRun.data} change={undo} onClose={onClose}>
      <p>{hasStarted(plan) ? t("Its rules go back now, except those that were changed since.") : t("It will not start.")}</p>
      <Loaded of={dryRun}>{({ parts }) => <PlanDiff undoing parts={parts} />}</Loaded>
    </ChangeDialog>
  );
}

/** What an editor of all its apps can do to a plan. A dialog outlives its button, since closing would look like a success. */
export function PlanActions({ plan }: { plan: Plan }) {
  const [open, setOpen] = useState<"move" | "edit" | "undo">();
  if (!plan.parts.every(({ app }) => may("editor", app))) return null;
  const close = () => setOpen(undefined);
  const opener = (dialog: typeof open, label: string) => (
    <button type="button" onClick={() => setOpen(dialog)}>
      {label}
    </button>
  );
  return (
    <>
      {!hasStarted(plan) && opener("move", t("Change the time"))}
      {!hasStarted(plan) && opener("edit", t("Change the counts"))}
      {plan.parts.some(({ state }) => state === "scheduled" || state === "started") && opener("undo", undoText(plan))}
      {open === "move" && <MoveDialog plan={plan} onClose={close} />}
      {open === "edit" && <PlanEditor plan={plan} onClose={close} onSaved={close} />}
      {open === "undo" && <UndoDialog plan={plan} onClose={close} />}
    </>
  );
}
