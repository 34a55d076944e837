import { useState } from "preact/hooks";
import type { MachineNames } from "../chart/coverage";
import { Dialog, DialogButtons } from "../components/Dialog";
import { preventingDefault } from "../components/fields";
import { ProblemNotice } from "../components/Loaded";
import { said } from "../text/messages";
import { t } from "../text/translate";
import { mayDiscard, useLeaveWarning } from "../view/leaving";
import { sendingRules, useChange } from "./change";
import { kindText } from "./describe";
import { fieldsOf, newRule, withDefaults } from "./forms";
import { Replay } from "./Replay";
import { Review } from "./Review";
import { RuleForm, showsMistake } from "./RuleForm";
import type { Wanted } from "./requests";
import { edited, type Rule, type RuleSet, same, withValue } from "./rule";

interface EditorProps {
  ruleSet: RuleSet;
  wanted: Wanted;
  /** The rule to edit. Without it, the editor adds a rule for the resource. */
  rule?: Rule;
  resource: string;
  /** A count to start with, in place of the rule's own. */
  count?: number;
  nameOf: MachineNames;
  onClose: () => void;
}

export function Editor({ ruleSet, wanted, resource, count, nameOf, onClose, rule }: EditorProps) {
  const { kind } = ruleSet;
  const [blank, setBlank] = useState<Rule>({ ...(rule ?? newRule(kind, resource)), ...(count !== undefined && { count }) });
  const [draft, setDraft] = useState(blank);
  const [reviewing, setReviewing] = useState(false);
  const change = useChange({
    ruleSet,
    wanted,
    rule,
    // Without retime, a new expiry for a rule that is otherwise unchanged would go to every temporary rule.
    send: sendingRules(ruleSet, ({ origin, rule }) => ({ rules: edited(origin.rules, rule, draft), retime: rule && [Number(rule.id)] })),
  });
  const review = async () => {
    const { preview, problem } = await change.review();
    // A conflict with the canary or an expiry is settled by the choices of the next step.
    setReviewing(Boolean(preview) || problem?.status === 409);
  };
  const editTheirs = () => {
    const theirs = change.preview?.conflicts?.[0]?.theirs ?? draft;
    change.startFromTheirs();
    setBlank(theirs);
    setDraft(theirs);
    setReviewing(false);
  };

  const unsaved = !same(blank, draft);
  useLeaveWarning(unsaved);
  const cancel = () => (!unsaved || mayDiscard()) && onClose();
  const fields = fieldsOf(kind, draft);
  const mistake = { path: change.problem?.details.field ?? "", text: said(change.problem?.message ?? "") };
  const set = (path: string, value: unknown) => {
    const changed = withValue(draft, path, value);
    // A circuit breaker's count is milliseconds, a share or a number, by its grade.
    if (kind === "degrade" && path === "grade") setDraft({ ...changed, count: undefined });
    else setDraft(path === "clusterMode" ? withDefaults(kind, changed) : changed);
  };

  return (
    <Dialog wide title={`${rule ? t("Edit a rule") : t("Add a rule")}: ${kindText(kind)}`} onClose={cancel}>
      {reviewing ? (
        <Review
          schedulable
          change={change}
          nameOf={nameOf}
          onBack={() => setReviewing(false)}
          onTheirs={editTheirs}
          onCancel={cancel}
          onSaved={onClose}
        >
          <Replay ruleSet={ruleSet} rule={change.preview?.diff?.[0]?.after ?? draft} nameOf={nameOf} />
        </Review>
      ) : (
        <form class="stack" onSubmit={preventingDefault(review)}>
          <RuleForm fields={fields} rule={withDefaults(kind, draft)} mistake={mistake} onChange={set} />
          {!fields.some((field) => showsMistake(field, mistake)) && <ProblemNotice problem={change.problem} />}
          <DialogButtons onCancel={cancel}>
            <button type="submit" class="primary" disabled={change.busy}>
              {t("Review")}
            </button>
          </DialogButtons>
        </form>
      )}
    </Dialog>
  );
}
