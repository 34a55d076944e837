import { useState } from "preact/hooks";
import { api, body, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { may } from "../api/session";
import type { MachineNames } from "../chart/coverage";
import { Card } from "../components/Card";
import { ChangeDialog, DialogOpener } from "../components/Dialog";
import { Select } from "../components/fields";
import { Loaded } from "../components/Loaded";
import { Empty, Notice } from "../components/Notice";
import { t } from "../text/translate";
import { Difference } from "./Diff";
import { kindText } from "./describe";
import { RuleList } from "./RuleList";
import type { Kind, RuleSet } from "./rule";

type Held = Schemas["RuleObserved"];

const MAX_NAMES = 3;

function someNames(machines: string[], nameOf: MachineNames): string {
  const names = machines.map(nameOf).sort().slice(0, MAX_NAMES).join(", ");
  return machines.length > MAX_NAMES ? `${names} +${machines.length - MAX_NAMES}` : names;
}

const useObserved = (query: { app: string; kind?: Kind }, every: number) =>
  useRemote(async (signal) => (await body(api.GET("/rules/observed", { params: { query }, signal }))).kinds, { subject: [query], every });

function Failures({ of, nameOf }: { of: Held; nameOf: MachineNames }) {
  if (of.failures.length === 0) return null;
  return (
    <Notice tone="warn" title={t("{n} {n|machine does|machines do} not answer", { n: of.failures.length })}>
      {of.failures.slice(0, MAX_NAMES).map(({ machine, error }) => (
        <p lang="en">{`${nameOf(machine)}: ${error}`}</p>
      ))}
    </Notice>
  );
}

function AdoptDialog({ app, unadopted, nameOf, onClose }: { app: string; unadopted: string[]; nameOf: MachineNames; onClose: () => void }) {
  const observed = useObserved({ app }, Infinity);
  const [choose, setChoose] = useState<Record<string, string>>({});
  const kinds = observed.data?.filter(
    (held) => unadopted.includes(held.kind) && (held.lists.length > 0 || (held.failures.length > 0 && held.unsupported.length === 0)),
  );
  const chooser = ({ kind, lists, failures }: Held) => {
    const offered = lists.map(
      ({ digest, rules, machines }) =>
        [digest, t("{n} {n|rule|rules}, as on {machines}", { n: rules.length, machines: someNames(machines, nameOf) })] as const,
    );
    if (offered[0] && lists.length === 1 && failures.length === 0) return <p>{`${kindText(kind)}: ${offered[0][1]}`}</p>;
    return (
      <Select
        required
        label={kindText(kind)}
        hint={
          lists.length > 1
            ? t("The machines differ. All will get what you choose.")
            : t("Some machines do not answer. All will get what you choose.")
        }
        value={choose[kind] ?? ""}
        choices={[["", t("Choose…")], ...offered, ["none", t("No rules")]]}
        onChange={(digest) => setChoose({ ...choose, [kind]: digest })}
      />
    );
  };
  const adopt = (reason: string) =>
    api.POST("/rules/adopt", { params: { query: { app } }, body: { kinds: kinds?.map((held) => held.kind), choose, reason } });
  return (
    <ChangeDialog title={t("Adopt the rules")} change={adopt} onClose={onClose}>
      <p>
        {t("What the machines hold becomes the first version. From then on Muster keeps every machine equal to it, after a restart too.")}
      </p>
      <Loaded of={observed}>{() => kinds?.map(chooser)}</Loaded>
    </ChangeDialog>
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

/** The rules of a kind that is not adopted, as the machines hold them. */
export function Observed({ ruleSet, unadopted, nameOf }: { ruleSet: RuleSet; unadopted: string[]; nameOf: MachineNames }) {
  const observed = useObserved(ruleSet, 15);
  const held = observed.data?.[0];
  const lacksModule = held && held.unsupported.length > 0 && held.lists.length === 0;
  const adoptButton = may("admin", ruleSet.app) && !lacksModule && (
    <DialogOpener primary label={t("Adopt the rules")}>
      {(close) => <AdoptDialog app={ruleSet.app} unadopted={unadopted} nameOf={nameOf} onClose={close} />}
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
