import { useState } from "preact/hooks";
import { api, body, Problem, type Schemas } from "../api/client";
import { refresh, useRemote } from "../api/remote";
import { may } from "../api/session";
import type { MachineNames } from "../chart/coverage";
import { ChangeButton, ChangeDialog, DialogOpener } from "../components/Dialog";
import { Check, Input, Select } from "../components/fields";
import { Loaded } from "../components/Loaded";
import { Badge, Empty, Notice } from "../components/Notice";
import { Table } from "../components/Table";
import { useMachineNames, useTargets } from "../machines/targets";
import { Page } from "../shell/Page";
import { amount } from "../text/format";
import { said } from "../text/messages";
import { t } from "../text/translate";
import type { Subject } from "../view/location";

type Machine = Schemas["TokenMachine"];

interface Props {
  app: string;
  machines: Machine[];
  nameOf: MachineNames;
}

const [CLIENT, SERVER] = [0, 1];
const CONNECTED = 2;
const DEFAULT_PORT = "18730";

const modeOf = ({ state }: Machine) => state?.stateInfo.mode ?? -1;
const hasClusterModule = ({ state }: Machine) => Boolean(state?.stateInfo.clientAvailable || state?.stateInfo.serverAvailable);

/** Throws if any machine could not be assigned. The other machines keep their new mode. */
async function assign({ app, nameOf }: Props, assignment: Schemas["TokenAssignment"]) {
  const { failures, notKept } = await body(api.POST("/token-servers", { params: { query: { app } }, body: assignment }));
  const problems = failures.map(({ machine, error }) => `${nameOf(machine)}: ${error}`);
  if (notKept && assignment.groups) problems.push(t("It is done, but not kept while an older node runs. Assign again after the upgrade."));
  if (problems.length === 0) return;
  refresh();
  throw new Problem(409, { detail: problems.join("; ") });
}

function AssignDialog({ onClose, ...props }: Props & { onClose: () => void }) {
  const { machines, nameOf } = props;
  const servers = machines.filter(({ state }) => state?.stateInfo.serverAvailable);
  const serving = servers.find((row) => modeOf(row) === SERVER) ?? servers[0];
  const [server, setServer] = useState(serving?.machine ?? "");
  const [host, setHost] = useState("");
  const [port, setPort] = useState(String(serving?.state?.server?.port ?? DEFAULT_PORT));
  const [maxQps, setMaxQps] = useState("");
  const [excluded, setExcluded] = useState<string[]>([]);
  const candidates = machines.filter((row) => row.state?.stateInfo.clientAvailable && row.machine !== server).map((row) => row.machine);
  const group = {
    machine: server || undefined,
    host: host.trim() || undefined,
    port: Number(port),
    maxAllowedQps: server && maxQps ? Number(maxQps) : undefined,
    clients: candidates.filter((machine) => !excluded.includes(machine)),
  };
  return (
    <ChangeDialog title={t("Assign")} change={(reason) => assign(props, { groups: [group], reason })} onClose={onClose}>
      <div class="fields">
        <Select
          label="Token Server"
          value={server}
          choices={[...servers.map(({ machine }) => [machine, nameOf(machine)] as const), ["", t("A server outside the app")]]}
          onChange={setServer}
        />
        <Input type="number" required min={1} max={65535} label={t("Port")} value={port} onChange={setPort} />
        <Input
          required={!server}
          label={t("Where clients find it")}
          hint={server && t("By default the machine's IP.")}
          value={host}
          onChange={setHost}
        />
        {server && (
          <Input type="number" min={0} label={t("It answers at most")} unit={t("calls a second")} value={maxQps} onChange={setMaxQps} />
        )}
      </div>
      <fieldset class="fields">
        <legend>{t("Its clients")}</legend>
        {candidates.map((machine) => (
          <Check
            key={machine}
            label={nameOf(machine)}
            checked={!excluded.includes(machine)}
            onChange={(on) => setExcluded(on ? excluded.filter((other) => other !== machine) : [...excluded, machine])}
          />
        ))}
      </fieldset>
      <p class="muted">{t("A machine that restarts at its address gets its part again.")}</p>
    </ChangeDialog>
  );
}

function ModeBadge({ of }: { of: Machine }) {
  if (of.error) return <Badge tone="bad">{t("Does not answer")}</Badge>;
  if (of.problem) return <Badge tone="bad">{t("Does not do its part")}</Badge>;
  if (modeOf(of) === SERVER) return <Badge tone="good">Token Server</Badge>;
  if (modeOf(of) !== CLIENT) return <Badge tone="quiet">{hasClusterModule(of) ? t("Not assigned") : t("Lacks the module")}</Badge>;
  const connected = of.state?.client?.clientConfig.clientState === CONNECTED;
  return connected ? <Badge tone="good">{t("Client, connected")}</Badge> : <Badge tone="warn">{t("Client, not connected")}</Badge>;
}

function details(machine: Machine): string {
  const { server, client } = machine.state ?? {};
  if (machine.problem) return machine.problem;
  if (modeOf(machine) === CLIENT && client) {
    return t("Asks {server}, and waits {n} ms", {
      server: `${client.clientConfig.serverHost}:${client.clientConfig.serverPort}`,
      n: client.clientConfig.requestTimeout,
    });
  }
  if (modeOf(machine) !== SERVER || !server) return said(machine.error ?? "");
  const connected = (server.connection ?? []).reduce((sum, group) => sum + group.connectedCount, 0);
  const loads = (server.requestLimitData ?? []).map(
    (load) => `${load.namespace}: ${amount(load.currentQps)} / ${amount(load.maxAllowedQps)} QPS`,
  );
  return [t("Port {port}, {n} connected", { port: String(server.port), n: connected }), ...loads].join("; ");
}

function MachineTable(props: Props) {
  const { app, machines, nameOf } = props;
  if (machines.length === 0) return <Empty title={t("The app has no machine now. Start one, or check its name.")} />;
  const stop = (row: Machine) =>
    (modeOf(row) >= CLIENT || row.assigned) && (
      <ChangeButton danger title={t("Unassign")} change={(reason) => assign(props, { stop: [row.machine], reason })}>
        <p>{t("{name} will be neither server nor client.", { name: nameOf(row.machine) })}</p>
      </ChangeButton>
    );
  return (
    <>
      {!machines.some(hasClusterModule) && (
        <Notice tone="info" title={t("No machine can share a limit with others yet")}>
          <p>{t("Add sentinel-cluster-client-default to the service, and sentinel-cluster-server-default to let it serve tokens.")}</p>
        </Notice>
      )}
      <Table
        name={t("Token servers")}
        rows={machines.toSorted((a, b) => nameOf(a.machine).localeCompare(nameOf(b.machine)))}
        rowKey={(row) => row.machine}
        sortedBy="part"
        columns={[
          { title: t("Machine"), cell: (row) => nameOf(row.machine) },
          { title: t("State"), cell: (row) => <ModeBadge of={row} />, sort: { name: "part", by: modeOf } },
          { title: t("Details"), cell: details, className: "prose" },
          may("editor", app) && { title: t("Actions"), cell: stop, className: "actions" },
        ]}
      />
    </>
  );
}

export function TokenServersPage({ app }: Subject) {
  const states = useRemote(async (signal) => (await body(api.GET("/token-servers", { params: { query: { app } }, signal }))).machines, {
    subject: [app],
  });
  const props = { app, machines: states.data ?? [], nameOf: useMachineNames(useTargets(app, 30).data?.targets) };
  const assignment = may("editor", app) && props.machines.some(hasClusterModule) && (
    <DialogOpener primary label={t("Assign a token server")}>
      {(close) => <AssignDialog {...props} onClose={close} />}
    </DialogOpener>
  );
  return (
    <Page title={t("Token servers")} app={app} actions={assignment}>
      <Loaded of={states}>{() => <MachineTable {...props} />}</Loaded>
    </Page>
  );
}
