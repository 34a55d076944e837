import { useState } from "preact/hooks";
import { api, body, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { may } from "../api/session";
import { Card } from "../components/Card";
import { Select } from "../components/fields";
import { Loaded } from "../components/Loaded";
import { Badge, Empty } from "../components/Notice";
import { Table } from "../components/Table";
import { PlanLink } from "../plans/PlanLink";
import { CanaryFigures } from "../rules/CanaryFigures";
import { dateTime, duration, period, relative, shortTime } from "../text/format";
import { t } from "../text/translate";
import { href, params, type Subject, setParams, zoned } from "../view/location";
import { AlertsPage } from "./AlertsPage";
import { CauseAndFix } from "./Blindness";
import { factsOf, type Incident, isEvent, isOpen, listed, severityText, stateOf, subjectOf, toldText } from "./incident";
import { useAlertList, useFiring } from "./requests";
import { SilenceDialog } from "./SilenceDialog";

/** The last is as long as the history is kept. */
const HISTORY_DAYS = [1, 7, 30, 90];

function Story({ of }: { of: Incident }) {
  const [{ meaning }, facts] = [stateOf(of), factsOf(of)];
  return (
    <>
      {meaning && <p>{meaning}</p>}
      {facts.length > 0 && (
        <p>
          <b>{t("When it fired:")}</b> {facts.join(t(" "))}
        </p>
      )}
      <CauseAndFix {...of.facts} />
      {of.facts.plan && (
        <p>
          <b>{t("Plan:")}</b> <PlanLink name={of.facts.plan} />
        </p>
      )}
      <CanaryFigures of={of.facts.canary} />
      <p class="muted">
        {toldText(of)} {of.silencedUntil && <Badge tone="quiet">{t("Silenced until {time}", { time: shortTime(of.silencedUntil) })}</Badge>}
      </p>
    </>
  );
}

function timeText(incident: Incident) {
  const { started, ended } = incident;
  if (isEvent(incident)) return dateTime(started);
  return ended ? period(started, ended) : t("Since {time} ({relative})", { time: shortTime(started), relative: relative(started) });
}

/** The alert that fired, or for an event the version that it made. */
function originText(incident: Incident) {
  const { version } = incident.facts;
  return isEvent(incident) ? version !== undefined && t("version {n}", { n: version }) : incident.alert;
}

function Incidents({ name, rows, onSilence }: { name: string; rows: Incident[]; onSilence?: (incident: Incident) => void }) {
  const state = (incident: Incident) => {
    const { tone, text } = stateOf(incident);
    return <Badge tone={tone}>{text}</Badge>;
  };
  const subject = (incident: Incident) => (
    <>
      {incident.app ? (
        <a data-fixed-range href={zoned(incident.link)}>
          {incident.app} / {subjectOf(incident)}
        </a>
      ) : (
        subjectOf(incident)
      )}
      <p class="muted">{listed([originText(incident), severityText(incident.severity)])}</p>
      <p class="phone muted">{timeText(incident)}</p>
    </>
  );
  const silence = (incident: Incident) =>
    may("editor", incident.app) &&
    !incident.silencedUntil && (
      <button type="button" onClick={() => onSilence?.(incident)}>
        {t("Silence")}
      </button>
    );
  return (
    <Table
      name={name}
      rows={rows}
      rowKey={(incident) => incident.id}
      pageRows={25}
      detail={(incident) => <Story of={incident} />}
      columns={[
        { title: t("State"), cell: state, className: "narrow" },
        { title: t("What"), cell: subject, className: "prose" },
        { title: t("Time"), cell: timeText, className: "when narrow minor" },
        Boolean(onSilence) && { title: t("Actions"), cell: silence, className: "actions" },
      ]}
    />
  );
}

/** An empty list is good news only as far as alerts look, and can see. */
function NothingFires({ app, firing, list }: { app: string; firing: Schemas["IncidentList"]; list?: Schemas["AlertList"] }) {
  if (firing.blind) return <Empty title={t("Nothing is known to be firing, but alerts are blind.")} />;
  const n = list?.alerts.filter(({ state }) => state === "no_data" || state === "unknown").length;
  return (
    <Empty title={firing.watching ? t("Nothing is firing.") : t("No alert is watching, so nothing can fire.")}>
      {!firing.watching && <a href={href("alert-list", { app })}>{t("See the alerts, or add one")}</a>}
      {Boolean(n) && <a href={href("alert-list", { app })}>{t("But {n} {n|alert|alerts} cannot be decided now", { n: n ?? 0 })}</a>}
    </Empty>
  );
}

function History({ app }: { app: string }) {
  const days = HISTORY_DAYS.find((choice) => String(choice) === params.value.days) ?? 7;
  const history = useRemote(
    (signal) => body(api.GET("/alerts/incidents", { params: { query: { app: app || undefined, from: `${days}d` } }, signal })),
    { subject: [app], variant: [days], every: 10, name: t("the history of alerts") },
  );
  const chooser = (
    <Select
      hideLabel
      label={t("Time range")}
      value={days}
      choices={HISTORY_DAYS.map((choice) => [choice, t("Last {time}", { time: duration(choice * 86400) })])}
      onChange={(chosen) => setParams({ days: String(chosen) })}
    />
  );
  return (
    <Card title={t("Ended incidents")} actions={chooser}>
      <Loaded of={history}>
        {({ incidents, more }) => {
          const ended = incidents.filter((incident) => !isOpen(incident));
          return (
            <>
              {ended.length > 0 ? (
                <Incidents name={t("Ended incidents")} rows={ended} />
              ) : (
                <Empty title={t("None has ended in this time.")} />
              )}
              {more && <p class="muted">{t("Only the {n} that ended last are listed.", { n: ended.length })}</p>}
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}

export function IncidentsPage({ app }: Subject) {
  const firing = useFiring(app);
  const list = useAlertList(app).data;
  // The dialog is not part of a row, so that it stays if its incident ends.
  const [silencing, setSilencing] = useState<Incident>();
  return (
    <AlertsPage app={app} list={list} blind={firing.data?.blind}>
      <Card title={t("Firing now")}>
        <Loaded of={firing}>
          {(answer) =>
            answer.incidents.length > 0 ? (
              <Incidents name={t("Firing now")} rows={answer.incidents} onSilence={setSilencing} />
            ) : (
              <NothingFires app={app} firing={answer} list={list} />
            )
          }
        </Loaded>
      </Card>
      <History app={app} />
      {silencing && <SilenceDialog target={silencing} alerts={list?.alerts} onClose={() => setSilencing(undefined)} />}
    </AlertsPage>
  );
}
