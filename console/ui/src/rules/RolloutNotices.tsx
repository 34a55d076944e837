import { api } from "../api/client";
import { may } from "../api/session";
import type { MachineNames } from "../chart/coverage";
import { ChangeButton, DialogOpener } from "../components/Dialog";
import { Notice } from "../components/Notice";
import { relative, shortTime } from "../text/format";
import { t } from "../text/translate";
import { ReviewDialog } from "./Review";
import { saveRules, type Wanted } from "./requests";
import type { RuleSet } from "./rule";

const MAX_NAMES = 10;

/** Says that a canary or an expiry is under way, and offers to end it. */
export function RolloutNotices({ ruleSet, wanted, nameOf }: { ruleSet: RuleSet; wanted: Wanted; nameOf: MachineNames }) {
  const { canary } = wanted;
  const due = wanted.reverts?.map((revert) => revert.at).sort()[0];
  const mayEdit = may("editor", ruleSet.app);
  const step = (name: "promote" | "abort" | "keep", title: string, effect: string) => (
    <ChangeButton
      title={title}
      change={(reason) => api.POST(`/rules/${name}`, { params: { query: ruleSet }, body: { ifVersion: wanted.version, reason } })}
    >
      <p>{effect}</p>
    </ChangeButton>
  );
  const canaryActions = mayEdit && (
    <>
      <DialogOpener label={t("Widen")}>
        {(close) => (
          <ReviewDialog
            title={t("Widen")}
            {...{ ruleSet, wanted }}
            canary={canary?.percent}
            send={({ rules }, options) => saveRules(ruleSet, { ...options, rules })}
            onClose={close}
          />
        )}
      </DialogOpener>
      {step("promote", t("Promote"), t("All machines get the canary's rules."))}
      {step("abort", t("Abort"), t("The canary's machines go back to the others' rules."))}
    </>
  );
  return (
    <>
      {canary && (
        <Notice
          tone="warn"
          title={t("A canary: only {n} {n|machine has|machines have} these rules", { n: canary.machines.length })}
          actions={canaryActions}
        >
          <p>{canary.machines.slice(0, MAX_NAMES).map(nameOf).join(", ") + (canary.machines.length > MAX_NAMES ? "…" : "")}</p>
        </Notice>
      )}
      {due && (
        <Notice
          tone="info"
          title={t("A change goes back by itself at {time} ({relative})", { time: shortTime(due), relative: relative(due) })}
          actions={mayEdit && step("keep", t("Keep it for good"), t("No rule of this kind will go back by itself."))}
        />
      )}
    </>
  );
}
