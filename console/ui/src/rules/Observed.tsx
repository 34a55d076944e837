import type { Schemas } from "../api/client";
import { type Remote, useRemote } from "../api/remote";
import { may } from "../api/session";
import type { MachineNames } from "../chart/coverage";
import { Card } from "../components/Card";
import { DialogOpener } from "../components/Dialog";
import { Loaded } from "../components/Loaded";
import { Message } from "../components/Message";
import { Empty, Notice } from "../components/Notice";
import { t } from "../text/translate";
import { AdoptDialog } from "./Adoption";
import { Difference } from "./Diff";
import { someNames } from "./effects";
import { RuleList } from "./RuleList";
import { loadObserved } from "./requests";
import type { RuleSet } from "./rule";

type Held = Schemas["RuleObserved"];

const MAX_FAILURES = 3;

function Failures({ of, nameOf }: { of: Held; nameOf: MachineNames }) {
  if (of.failures.length === 0) return null;
  return (
    <Notice tone="warn" title={t("{n} {n|machine does|machines do} not answer", { n: of.failures.length })}>
      {of.failures.slice(0, MAX_FAILURES).map(({ machine, error }) => (
        <p>
          {nameOf(machine)}: <Message of={error} />
        </p>
      ))}
    </Notice>
  );
}

function Lists({ ruleSet, held, nameOf }: { ruleSet: RuleSet; held: Held; nameOf: MachineNames }) {
  if (held.lists.length === 0 && held.failures.length === 0) {
    return (
      <Empty
        title={
          held.unsupported.length > 0
            ? t("No machine has the Sentinel module for this kind.")
            : t("The app has no machine now. Start one, or check its name.")
        }
      />
    );
  }
  return (
    <>
      <Failures of={held} nameOf={nameOf} />
      {held.lists.map(({ digest, machines, rules, difference }) => (
        <Card key={digest} title={t("On {n} {n|machine|machines}", { n: machines.length })} note={someNames(machines, nameOf)}>
          {difference && (
            <Notice tone="warn" title={t("These differ from the most common rules")}>
              <Difference kind={ruleSet.kind} of={difference} />
            </Notice>
          )}
          <RuleList ruleSet={ruleSet} rules={rules} />
        </Card>
      ))}
    </>
  );
}

interface Props {
  ruleSet: RuleSet;
  unadopted: string[];
  sources: Remote<Schemas["RuleSources"]>;
  nameOf: MachineNames;
}

/** The rules of a kind that is not adopted, as the machines hold them. */
export function Observed({ ruleSet, unadopted, sources, nameOf }: Props) {
  const observed = useRemote((signal) => loadObserved(ruleSet, signal), { subject: [ruleSet], every: 15 });
  const held = observed.data?.[0];
  const lacksModule = held && held.unsupported.length > 0 && held.lists.length === 0;
  const adoptButton = may("admin", ruleSet.app) && !lacksModule && (
    <DialogOpener primary={!sources.data?.proposals.some(({ match }) => match === "same")} label={t("Adopt the rules")}>
      {(close) => <AdoptDialog app={ruleSet.app} unadopted={unadopted} sources={sources} nameOf={nameOf} onClose={close} />}
    </DialogOpener>
  );
  return (
    <>
      {!lacksModule && (
        <Notice tone="info" title={t("Muster only observes these rules")} actions={adoptButton}>
          <p>{t("They live in the machines' memory. Once an admin adopts them, they can be changed here, and survive restarts.")}</p>
        </Notice>
      )}
      <Loaded of={observed}>{() => held && <Lists ruleSet={ruleSet} held={held} nameOf={nameOf} />}</Loaded>
    </>
  );
}
