import { useState } from "preact/hooks";
import type { Schemas } from "../api/client";
import { may } from "../api/session";
import type { MachineNames } from "../chart/coverage";
import { DialogOpener } from "../components/Dialog";
import { Message } from "../components/Message";
import { Notice } from "../components/Notice";
import { t } from "../text/translate";
import { StepDialog } from "./Review";
import type { Wanted } from "./requests";
import type { RuleSet } from "./rule";

interface Props {
  ruleSet: RuleSet;
  wanted: Wanted;
  nameOf: MachineNames;
}

/** Says to which config a kind is bound. */
export function Source({ location, ...props }: Props & { location: string }) {
  const effect = t("Muster pushes the rules to the machines again. The config stays, and competes with Muster while services read it.");
  const unbind = may("admin", props.ruleSet.app) && (
    <DialogOpener label={t("Unbind")}>
      {(onClose) => <StepDialog {...props} step="unbind" title={t("Unbind")} effect={effect} onClose={onClose} />}
    </DialogOpener>
  );
  return (
    <Notice tone="info" actions={unbind}>
      {t("Changes go to this config:")} <code>{location}</code>
    </Notice>
  );
}

/** Says that a version has not reached its config centre, and offers the emergency push. */
export function Delivery({ of, ...props }: Props & { of?: Schemas["RulePublication"] }) {
  const { version = 0, waits, pushed } = of ?? {};
  // The dialog outlives its notice. If it closed when the centre comes back, that would look like a push.
  const [pushing, setPushing] = useState(false);
  const [title, effect] = [
    t("Emergency push"),
    t("An emergency push sends it straight to the machines, and lasts until the config centre has it."),
  ];
  const push = may("editor", props.ruleSet.app) && (
    <button type="button" onClick={() => setPushing(true)}>
      {title}
    </button>
  );
  return (
    <>
      {pushing && <StepDialog {...props} step="push" {...{ title, effect }} onClose={() => setPushing(false)} />}
      {waits && !pushed && (
        <Notice tone="warn" title={t("Version {n} is saved, but waits for the config centre", { n: version })} actions={push}>
          <p>{effect}</p>
        </Notice>
      )}
      {pushed && (
        <Notice tone="warn" title={t("An emergency push is under way")}>
          <p>
            <Message of={pushed} />
          </p>
        </Notice>
      )}
    </>
  );
}
