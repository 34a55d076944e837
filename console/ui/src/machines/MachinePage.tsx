import { Problem } from "../api/client";
import { may } from "../api/session";
import { resourceText } from "../metrics/measures";
import { LimitLink, ResourceCharts } from "../metrics/ResourceCharts";
import { Figures } from "../parts/Card";
import { ChangeButton } from "../parts/Dialog";
import { Loaded } from "../parts/Loaded";
import { Notice } from "../parts/Notice";
import { Page } from "../shell/Page";
import { dateTime } from "../text/format";
import { t } from "../text/translate";
import { go, href, type Subject } from "../view/location";
import { CallTree } from "./CallTree";
import { Diagnosis, Heartbeat, lagText, Pull, skewText } from "./health";
import { addressOf, ailment, type Target, useNaming, useTargets } from "./targets";

/** Only the stock dashboard's route does this, and it answers in that dashboard's shape. */
async function remove({ app, ip, port }: Target) {
  const query = new URLSearchParams({ ip, port: String(port) });
  const response = await fetch(`app/${encodeURIComponent(app)}/machine/remove.json?${query}`, { method: "POST" });
  const answer: { success?: boolean; msg?: string } = await response.json();
  if (!answer.success) throw new Problem(response.ok ? 409 : response.status, { detail: answer.msg });
  go(href("machines", { app }));
}

function Health({ of }: { of: Target }) {
  return (
    <>
      {ailment(of) > 0 && <Diagnosis of={of} />}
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

export function MachinePage({ app, machine, resource }: Subject) {
  const machines = useTargets(app);
  const targets = machines.data?.targets;
  const nameOf = useNaming(targets);
  const target = targets?.find((candidate) => addressOf(candidate) === machine);
  const removal = target && ailment(target) > 1 && may("admin", app) && (
    <ChangeButton title={t("Remove machine")} danger withoutReason change={() => remove(target)}>
      <p>{t("What is unread of its log becomes a gap. It comes back with its next heartbeat.")}</p>
    </ChangeButton>
  );
  return (
    <Page title={nameOf(machine)} app={app} ranged actions={removal}>
      <Loaded of={machines}>
        {() =>
          target ? (
            <Health of={target} />
          ) : (
            <Notice tone="info" title={t("This machine does not announce itself now. Its past is below.")} />
          )
        }
      </Loaded>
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
