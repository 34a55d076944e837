import { useState } from "preact/hooks";
import type { Schemas } from "../api/client";
import { useAction } from "../api/remote";
import { ConfirmButton, Dialog, DialogButtons, ReasonInput } from "../components/Dialog";
import { choicesOf, Input, preventingDefault, Select } from "../components/fields";
import { ProblemNotice } from "../components/Loaded";
import { Notice } from "../components/Notice";
import { t } from "../text/translate";
import { mayDiscard, useLeaveWarning } from "../view/leaving";
import { AlertForm } from "./AlertForm";
import { AlertPreview } from "./AlertPreview";
import { AlertSummary, Warnings } from "./AlertSummary";
import { type Alert, fromTemplate, type Scope, type Template, templateTexts, toSave } from "./alert";
import { getsAlerts } from "./receiver";
import { changeAlerts } from "./requests";

type Entry = Schemas["AlertEntry"];

interface Props {
  /** It goes on reloading while the dialog is open. */
  list: Schemas["AlertList"];
  /** The alert to edit. Without it, the editor adds one for the scope. */
  name?: string;
  scope: Scope;
  onSaved: (warnings: string[]) => void;
  onClose: () => void;
}

function Conflict({ theirs, onTheirs, onMine }: { theirs?: Entry; onTheirs: () => void; onMine: () => void }) {
  return (
    <Notice tone="warn" title={theirs ? t("Someone else has changed this alert. It is now:") : t("Someone else has removed this alert.")}>
      {theirs && <AlertSummary of={theirs.alert} />}
      <p class="row">
        {theirs && (
          <button type="button" onClick={onTheirs}>
            {t("Edit theirs")}
          </button>
        )}
        <button type="button" onClick={onMine}>
          {theirs ? t("Replace theirs with mine") : t("Add it again")}
        </button>
      </p>
    </Notice>
  );
}

export function AlertEditor({ list, name, scope, onSaved, onClose }: Props) {
  const current = list.alerts.find(({ alert }) => alert.name === name);
  const taken = list.alerts.map(({ alert }) => alert.name);
  const receivers = list.receivers.filter(getsAlerts).map((receiver) => receiver.name);
  const [template, setTemplate] = useState<Template>("blocks");
  const [seenTag, setSeenTag] = useState(current?.tag ?? "");
  const [blank, setBlank] = useState<Alert>(
    current?.alert ?? { ...fromTemplate(template, scope, taken), receivers: receivers.length === 1 ? receivers : [] },
  );
  const [draft, setDraft] = useState(blank);
  const [sent, setSent] = useState<Alert>();
  const [reviewed, setReviewed] = useState<{ alert: Alert; warnings: string[] }>();
  const [reason, setReason] = useState("");
  const action = useAction();

  const unsaved = JSON.stringify(toSave(blank)) !== JSON.stringify(toSave(draft));
  useLeaveWarning(unsaved);
  const cancel = () => (!unsaved || mayDiscard()) && onClose();
  const set = (changes: Partial<Alert>) => setDraft((old) => ({ ...old, ...changes }));
  const chooseTemplate = (chosen: Template) => {
    const next = { ...fromTemplate(chosen, scope, taken), receivers: blank.receivers };
    setTemplate(chosen);
    setBlank(next);
    setDraft({ ...next, name: draft.name === blank.name ? next.name : draft.name, receivers: draft.receivers });
  };
  const send = (alert: Alert, dryRun: boolean) => changeAlerts({ alerts: [alert], ifAlerts: { [alert.name]: seenTag }, dryRun, reason });
  const review = () =>
    action.run(async () => {
      const alert = toSave(draft);
      setSent(alert);
      setReviewed({ alert, warnings: (await send(alert, true)).warnings });
    });
  const save = (alert: Alert) => action.run(async () => onSaved((await send(alert, false)).warnings));

  const conflict = name !== undefined && (current?.tag ?? "") !== seenTag && !action.busy;
  const takeMine = () => {
    setSeenTag(current?.tag ?? "");
    action.clear();
  };
  const takeTheirs = () => {
    takeMine();
    setBlank(current?.alert ?? blank);
    setDraft(current?.alert ?? draft);
    setReviewed(undefined);
  };
  const { problem } = action;
  const mistake = problem?.details.position ? { text: sent?.when ?? "", problem } : undefined;
  const trouble = conflict ? (
    <Conflict theirs={current} onTheirs={takeTheirs} onMine={takeMine} />
  ) : (
    !mistake && <ProblemNotice problem={problem} />
  );

  return (
    <Dialog wide title={name === undefined ? t("Add an alert") : t("Change {name}", { name })} onClose={cancel}>
      {reviewed ? (
        <form key="review" class="stack" onSubmit={preventingDefault(() => save(reviewed.alert))}>
          <div>
            <b>{reviewed.alert.name}</b>
            <AlertSummary of={reviewed.alert} />
          </div>
          <Warnings of={reviewed.warnings} />
          <AlertPreview alert={reviewed.alert} />
          <ReasonInput value={reason} onChange={setReason} />
          {trouble}
          <DialogButtons onCancel={cancel}>
            <button type="button" onClick={() => setReviewed(undefined)}>
              {t("Back")}
            </button>
            <ConfirmButton label={t("Save")} disabled={action.busy || conflict} />
          </DialogButtons>
        </form>
      ) : (
        <form key="form" class="stack" onSubmit={preventingDefault(review)}>
          {name === undefined && (
            <div class="fields">
              <Select label={t("Template")} value={template} choices={choicesOf(templateTexts())} onChange={chooseTemplate} />
              <Input required maxLength={100} label={t("Name")} value={draft.name} onChange={(name) => set({ name })} />
            </div>
          )}
          <AlertForm draft={draft} app={scope.app} receivers={receivers} mistake={mistake} onChange={set} />
          {trouble}
          <DialogButtons onCancel={cancel}>
            <ConfirmButton label={t("Review")} disabled={action.busy || conflict} />
          </DialogButtons>
        </form>
      )}
    </Dialog>
  );
}
