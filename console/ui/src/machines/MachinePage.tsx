import { Problem } from "../api/client";
import { may } from "../api/session";
import { Figures } from "../components/Card";
import { ChangeButton } from "../components/Dialog";
import { Loaded } from "../components/Loaded";
import { Notice } from "../components/Notice";
import { resourceText } from "../metrics/measures";
import { LimitLink, ResourceCharts } from "../metrics/ResourceCharts";
import { Page } from "../shell/Page";
import { dateTime } from "../text/format";
import { t } from "../text/translate";
import { href, navigate, type Subject } from "../view/location";
import { CallTree } from "./CallTree";
import { leftText, useDepartures } from "./Departures";
import { Diagnosis, Heartbeat, lagText, Pull, skewText } from "./health";
import { addressOf, inTrouble, type Target, useMachineNames, useTargets } from "./targets";

/** /api/v1 has no route to remove a machine, so this calls the stock dashboard's route. */
async function remove({ app, ip, port }: Target) {
  const query = new URLSearchParams({ ip, port: String(port) });
  const response = await fetch(`app/${encodeURIComponent(app)}/machine/remove.json?${query}`, { method: "POST" });
  const answer: { success?: boolean; msg?: string } = await response.json();
  if (!answer.success) throw new Problem(response.ok ? 409 : response.status, { detail: answer.msg });
  navigate(href("machines", { app }));
}

function Health({ of }: { of: Target }) {
  return (
    <>
      {inTrouble(of) && <Diagnosis of={of} />}
      <Figures
        plain
        of={[
          { label: t("Heartbeat"), value: <Heartbeat of={of} /> },
          { label: t("Pull"), value: <Pull of={of} /> },
          { label: t("Lag"), value: lagText(of) },
          { label: t("Clock skew"), value: skewText(of) },
          { label: t("Worker"), value: of.worker || "–" },
          { label: t("Announces"), value: addressOf(of) },
          { label: t("Heartbeats come from"), value: of.heartbeatSource ?? "–" },
          { label: t("Dialled at"), value: `${of.dialled}${of.pathPrefix ?? ""}` },
          { label: t("Sentinel version"), value: of.version || "–" },
          { label: t("Here since"), value: of.since ? dateTime(of.since) : "–" },
        ]}
      />
    </>
  );
}

function Gone({ app, machine }: { app: string; machine: string }) {
  const departure = useDepartures(app).data?.machines.find((row) => row.machine === machine);
  return (
    <Notice tone="info" title={t("This machine does not announce itself now. Its past is below.")}>
      {departure && <p>{t("{name} left at {time}.", { name: departure.hostname || machine, time: leftText(departure) })}</p>}
    </Notice>
  );
}

export function MachinePage({ app, machine, resource }: Subject) {
  const machines = useTargets(app);
  const targets = machines.data?.targets;
  const nameOf = useMachineNames(targets);
  const target = targets?.find((candidate) => addressOf(candidate) === machine);
  const removeButton = target && (target.state === "failing" || !target.announcing) && may("admin", app) && (
    <ChangeButton title={t("Remove machine")} danger withoutReason change={() => remove(target)}>
      <p>{t("What is unread of its log becomes a gap. It comes back with its next heartbeat.")}</p>
    </ChangeButton>
  );
  return (
    <Page title={nameOf(machine)} app={app} ranged actions={removeButton}>
      <Loaded of={machines}>{() => (target ? <Health of={target} /> : <Gone app={app} machine={machine} />)}</Loaded>
      <div class="row">
        <h2>{resource ? <a href={href("resource", { app, resource })}>{resourceText(resource)}</a> : resourceText("")}</h2>
        <span class="muted grow">{t("on this machine")}</span>
        <a class="button" href={href("app", { app, machine })}>
          {t("Its resources")}
        </a>
        <LimitLink app={app} resource={resource} targets={targets} />
      </div>
      <ResourceCharts app={app} resource={resource} machine={machine} targets={targets} />
      {target && <CallTree target={target} />}
    </Page>
  );
}
