import { useEffect, useState } from "preact/hooks";
import { api, asProblem, body, type Problem, type Schemas } from "../api/client";
import { Completeness } from "../chart/coverage";
import { isIncomplete } from "../chart/points";
import { Card } from "../components/Card";
import { Loading, ProblemNotice } from "../components/Loaded";
import { Table } from "../components/Table";
import { dateTime, duration, period } from "../text/format";
import { t } from "../text/translate";
import { secondOf } from "../view/location";
import { type Alert, isOfTraffic } from "./alert";
import { factsOf, type Incident, isOpen, stateOf, subjectOf } from "./incident";

type Preview = Schemas["AlertPreview"];

/** Seven days, less what aligning the range to the alert's steps can take. */
const WHOLE_SECONDS = 7 * 86400 - 3600;

function lastedText(incident: Incident) {
  if (isOpen(incident) || !incident.ended) return t("Not ended");
  const time = duration(secondOf(incident.ended) - secondOf(incident.started));
  return incident.state === "recovered" ? time : time + t(" ({text})", { text: stateOf(incident).text });
}

function Outcome({ alert, of }: { alert: Alert; of: Preview }) {
  if (!of.available) return <p>{t("There is no history of this, so there is no preview.")}</p>;
  const seconds = secondOf(of.to) - secondOf(of.from);
  const what = (incident: Incident) => (
    <>
      {incident.app} / {subjectOf(incident)}
      <p class="muted">{factsOf(incident).join(t(" "))}</p>
    </>
  );
  return (
    <>
      <p>
        <b>
          {of.total > 0
            ? t("It would have fired {n} {n|time|times} in {time}, with at most {m} {m|message|messages} to each receiver.", {
                n: of.total,
                m: of.messages,
                time: duration(seconds),
              })
            : t("It would not have fired in {time}.", { time: duration(seconds) })}
        </b>
      </p>
      <p class="row">
        <span class="time">{period(of.from, of.to)}</span> <Completeness {...of.coverage} />
      </p>
      {seconds < WHOLE_SECONDS && <p>{t("That is less than seven days: older seconds are not kept, or are too many to read.")}</p>}
      {isOfTraffic(alert) && isIncomplete(of.coverage.state) && <p>{t("Where data is missing, it might have fired more often.")}</p>}
      {of.readAs.includes("limit_ratio") && <p>{t("It compares with today's limits.")}</p>}
      {of.readAs && (
        <p class="muted">
          {t("Read as:")} <code>{of.readAs}</code>
        </p>
      )}
      {of.total > 0 && (
        <Table
          name={t("Preview")}
          rows={of.incidents}
          rowKey={(incident) => incident.id}
          pageRows={3}
          columns={[
            { title: t("Time"), cell: (incident) => dateTime(incident.started), className: "when" },
            { title: t("What"), cell: what, className: "prose" },
            { title: t("Lasted"), cell: lastedText },
          ]}
        />
      )}
      {of.total > of.incidents.length && <p class="muted">{t("Only the latest {n} are listed.", { n: of.incidents.length })}</p>}
    </>
  );
}

/** When an alert would have fired. It can read seven days of seconds, so it is never asked for again by itself. */
export function AlertPreview({ alert }: { alert: Alert }) {
  const [{ preview, problem }, setState] = useState<{ preview?: Preview; problem?: Problem }>({});
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    const request = new AbortController();
    setState({});
    body(api.POST("/alerts/preview", { body: alert, signal: request.signal })).then(
      (preview) => setState({ preview }),
      (error) => request.signal.aborted || setState({ problem: asProblem(error) }),
    );
    return () => request.abort();
  }, [alert, attempt]);
  return (
    <Card title={t("Preview")} note={!preview && t("You can save without it.")}>
      <ProblemNotice problem={problem} retry={() => setAttempt(attempt + 1)} />
      {preview ? <Outcome alert={alert} of={preview} /> : !problem && <Loading />}
    </Card>
  );
}
