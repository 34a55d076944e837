import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { asProblem, type Schemas } from "../api/client";
import { type Remote, useRemote } from "../api/remote";
import type { MachineNames } from "../chart/coverage";
import { ChangeDialog } from "../components/Dialog";
import { Check, Select } from "../components/fields";
import { Loaded, Loading } from "../components/Loaded";
import { Message } from "../components/Message";
import { Notice } from "../components/Notice";
import { t } from "../text/translate";
import { Difference } from "./Diff";
import { kindText } from "./describe";
import { someNames } from "./effects";
import { Preview } from "./Preview";
import { Proposals } from "./Proposals";
import { loadObserved, sendAdoption } from "./requests";
import { KINDS } from "./rule";

type Held = Schemas["RuleObserved"];

interface BatchProps {
  action: "adopt" | "release";
  title: string;
  app: string;
  /** Absent while the user still has to choose. */
  request?: Schemas["RuleAdoption"];
  nameOf?: MachineNames;
  /** Called when what was shown no longer holds. */
  onStale?: () => void;
  onClose: () => void;
  children: ComponentChildren;
}

/** Previews an adoption or a release, and confirms just the kinds, versions and lists that the preview went by. */
function BatchDialog({ action, title, app, request, nameOf, onStale, onClose, children }: BatchProps) {
  const preview = useRemote(async (signal) => request && sendAdoption(app, action, { ...request, dryRun: true }, signal), {
    subject: [app, request],
    every: Infinity,
  });
  const confirm = (reason: string) =>
    sendAdoption(app, action, { ...request, ...preview.data?.shown, reason }).catch((error) => {
      if (asProblem(error).status === 409) {
        preview.reload();
        onStale?.();
      }
      throw error;
    });
  const outcome = ({ kinds, groups }: Schemas["RuleMade"]) =>
    KINDS.map((kind) => {
      const made = kinds.find((wanted) => wanted.kind === kind);
      const changed = groups?.[kind]?.some(({ name, changes }) => name === "unread" || changes.length > 0);
      const state = action === "adopt" && made ? t("{n} {n|rule|rules}", { n: made.rules.length }) : t("only observed from now on");
      return (
        made && (
          <div key={kind}>
            <p>{`${kindText(kind)}: ${state}`}</p>
            {changed && <Preview kind={kind} of={{ groups: groups?.[kind] ?? [] }} nameOf={nameOf} />}
          </div>
        )
      );
    });
  const ready = Boolean(preview.data?.kinds.length) && !preview.problem;
  return (
    <ChangeDialog wide title={title} danger={action === "release"} disabled={!ready} change={confirm} onClose={onClose}>
      {children}
      {request && (
        <section class="stack" aria-label={t("What changes")}>
          <h3>{t("What changes")}</h3>
          <Loaded of={preview}>{outcome}</Loaded>
        </section>
      )}
    </ChangeDialog>
  );
}

function Chooser({ held, nameOf, ...select }: { held: Held; nameOf: MachineNames; value: string; onChange: (digest: string) => void }) {
  const { kind, lists } = held;
  const offered = lists.map(
    ({ digest, rules, machines }) =>
      [digest, t("{n} {n|rule|rules}, as on {machines}", { n: rules.length, machines: someNames(machines, nameOf) })] as const,
  );
  const first = someNames(lists[0]?.machines ?? [], nameOf);
  const differences = lists.map(
    ({ machines, difference }) =>
      difference && (
        <div class="group">
          <h4>{t("{names}, compared with {first}", { names: someNames(machines, nameOf), first })}</h4>
          <Difference kind={KINDS.find((known) => known === kind) ?? "flow"} of={difference} />
        </div>
      ),
  );
  return (
    <>
      <Select
        {...select}
        required
        label={kindText(kind)}
        hint={
          lists.length > 1
            ? t("The machines differ. All will get what you choose.")
            : t("Some machines do not answer. All will get what you choose.")
        }
        choices={[["", t("Choose…")], ...offered, ["none", t("No rules")]]}
      />
      {!select.value && differences}
    </>
  );
}

interface AdoptProps {
  app: string;
  unadopted: string[];
  sources: Remote<Schemas["RuleSources"]>;
  nameOf: MachineNames;
  onClose: () => void;
}

/** Leaves out the kinds whose rules are in a config, unless the user asks for them. Those should be bound. */
export function AdoptDialog({ unadopted, sources, ...props }: AdoptProps) {
  const { app, nameOf } = props;
  const observed = useRemote((signal) => loadObserved({ app }, signal), { subject: [app], every: Infinity });
  const [offered] = useState(unadopted);
  const [choose, setChoose] = useState<Record<string, string>>({});
  const [compete, setCompete] = useState(false);
  const proposals = sources.data?.proposals.filter(({ kind }) => offered.includes(kind)) ?? [];
  const toBind: string[] = proposals.filter(({ match }) => match === "same" || match === "ambiguous").map(({ kind }) => kind);
  const kinds = observed.data?.filter(
    (held) =>
      offered.includes(held.kind) &&
      (compete || !toBind.includes(held.kind)) &&
      (held.lists.length > 0 || (held.failures.length > 0 && held.unsupported.length === 0)),
  );
  const open = kinds?.filter(({ kind, lists, failures }) => lists.length !== 1 || failures.length > 0 || choose[kind]) ?? [];
  // A request without kinds would adopt them all.
  const ready =
    kinds && (sources.data || sources.problem) && (kinds.length > 0 || toBind.length === 0) && open.every(({ kind }) => choose[kind]);
  const chosen = Object.fromEntries(open.map(({ kind }) => [kind, choose[kind] ?? ""]));
  const request = ready ? { kinds: kinds.map(({ kind }) => kind), choose: chosen } : undefined;
  const chooser = (held: Held) => (
    <Chooser
      key={held.kind}
      held={held}
      nameOf={nameOf}
      value={choose[held.kind] ?? ""}
      onChange={(digest) => setChoose({ ...choose, [held.kind]: digest })}
    />
  );
  return (
    <BatchDialog {...props} action="adopt" title={t("Adopt the rules")} request={request} onStale={observed.reload}>
      <p>
        {t("What the machines hold becomes the first version. From then on Muster keeps every machine equal to it, after a restart too.")}
      </p>
      {sources.problem ? (
        <Notice tone="warn" title={t("Muster cannot tell now whether these rules come from a config centre")}>
          <p>
            <Message of={sources.problem.message} />
          </p>
        </Notice>
      ) : (
        !sources.data && <Loading />
      )}
      <Proposals app={app} of={proposals} onBind={props.onClose} />
      {toBind.length > 0 && <Check label={t("Adopt those kinds too, without binding them")} checked={compete} onChange={setCompete} />}
      <Loaded of={observed}>{() => open.map(chooser)}</Loaded>
    </BatchDialog>
  );
}

export function ReleaseDialog(props: { app: string; onClose: () => void }) {
  return (
    <BatchDialog {...props} action="release" title={t("Release the app")} request={{}}>
      <p>{t("Muster goes back to observing every kind. The machines keep their rules until they restart, and the history stays.")}</p>
    </BatchDialog>
  );
}
