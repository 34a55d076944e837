import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { may } from "../api/session";
import type { MachineNames } from "../chart/coverage";
import { Message } from "../components/Message";
import { Notice } from "../components/Notice";
import { relative, shortTime } from "../text/format";
import { t } from "../text/translate";
import { secondOf } from "../view/location";
import { EVERYWHERE } from "./attempt";
import { sendingRules } from "./change";
import { someOf } from "./effects";
import { trialText } from "./judging";
import { ReviewDialog, StepDialog } from "./Review";
import type { Step, Wanted } from "./requests";
import { type Expiry, expiriesOf, onTrial, rolloutFor } from "./rollout";
import type { RuleSet } from "./rule";

const [MAX_NAMES, MAX_EXPIRIES] = [10, 5];

/** Says that a canary or an expiry is under way, and offers to change or end it. */
export function RolloutNotices({ ruleSet, wanted, nameOf }: { ruleSet: RuleSet; wanted: Wanted; nameOf: MachineNames }) {
  // The dialog outlives its notice. If it closed when someone else ends the canary, that would look like a success.
  const [dialog, setDialog] = useState<ComponentChildren>(null);
  const shared = { ruleSet, wanted, nameOf, onClose: () => setDialog(null) };
  const opener = (title: string, content: () => ComponentChildren) =>
    may("editor", ruleSet.app) && (
      <button type="button" onClick={() => setDialog(content())}>
        {title}
      </button>
    );
  const step = (name: Step, title: string, effect: string) =>
    opener(title, () => <StepDialog {...shared} step={name} title={title} effect={effect} />);
  const sameRules = (retime?: number[]) => sendingRules(ruleSet, ({ origin }) => ({ rules: origin.rules, retime }));
  const widen = () => (
    <ReviewDialog {...shared} title={t("Widen")} all={EVERYWHERE} rollout={rolloutFor(wanted, onTrial(wanted))} send={sameRules()} />
  );
  const extend = ({ ids }: Expiry) => (
    <ReviewDialog {...shared} title={t("Change the expiry")} rollout={rolloutFor(wanted, ids)} send={sameRules(ids)} />
  );

  const { canary, trial, verdict } = wanted;
  const canaryActions = (
    <>
      {opener(t("Widen"), widen)}
      {step("promote", t("Promote"), t("All machines get the canary's rules."))}
      {step("abort", t("Abort"), t("The canary's machines go back to the others' rules."))}
    </>
  );
  const expiries = expiriesOf(wanted);
  const [due] = [...expiries, ...(canary?.others.reverts ?? [])].map(({ at }) => at).sort((a, b) => secondOf(a) - secondOf(b));
  return (
    <>
      {dialog}
      {canary && (
        <Notice
          tone="warn"
          title={t("A canary: only {n} {n|machine has|machines have} these rules", { n: canary.machines.length })}
          actions={canaryActions}
        >
          <p>{canary.machines.slice(0, MAX_NAMES).map(nameOf).join(", ") + (canary.machines.length > MAX_NAMES ? "…" : "")}</p>
          {trial && (
            <p>
              <b>{trialText(trial)}</b> {t("Muster then promotes or aborts it, or leaves it to a person.")}
            </p>
          )}
          {verdict?.result === "inconclusive" && (
            <p>
              <b>{t("The verdict was inconclusive, so it waits for a person:")}</b> <Message of={verdict.cause} />
            </p>
          )}
        </Notice>
      )}
      {due && (
        <Notice
          tone="info"
          title={t("A change goes back by itself at {time} ({relative})", { time: shortTime(due), relative: relative(due) })}
          actions={step("keep", t("Keep it for good"), t("No rule of this kind will go back by itself."))}
        >
          {expiries.slice(0, MAX_EXPIRIES).map((expiry) => (
            <p class="row">
              <span>{`${someOf(expiry.subjects)}${t(", ")}${t("until {time}", { time: shortTime(expiry.at) })}`}</span>
              {opener(t("Change the expiry"), () => extend(expiry))}
            </p>
          ))}
          {expiries.length > MAX_EXPIRIES && <p>{t("and {n} more", { n: expiries.length - MAX_EXPIRIES })}</p>}
        </Notice>
      )}
    </>
  );
}
