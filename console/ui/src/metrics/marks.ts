import { actionText, actorText, isOfPlan, subjectText } from "../access/actions";
import { marksOf } from "../alerts/incident";
import { api, body, rangeQuery } from "../api/client";
import { useRanged } from "../api/remote";
import type { Mark } from "../chart/Timeline";
import { period } from "../text/format";
import { t } from "../text/translate";
import { secondOf } from "../view/location";

const MAX_MARKS = 200;

/** An app's rule changes, arrivals, departures and restarts. It is empty if they cannot be loaded. */
function useChangeMarks(app: string, machine: string): Mark[] {
  const { data } = useRanged(
    (range, signal) => {
      const query = { app, ...rangeQuery(range), limit: MAX_MARKS };
      return Promise.all([
        body(api.GET("/audit", { params: { query: { ...query, action: "rules.", brief: true } }, signal })),
        body(api.GET("/presence", { params: { query }, signal })),
        body(api.GET("/rules/status", { params: { query: { app, kind: "flow" } }, signal })),
      ]);
    },
    { subject: [app], every: 15, name: t("the marks of rule changes and restarts") },
  );
  if (!data) return [];
  const [{ entries }, { events }, { kinds }] = data;
  const isRelevant = (row: { machine?: string }) => !machine || !row.machine || row.machine === machine;
  const changes = entries
    .filter((entry) => isRelevant(entry) && !isOfPlan(entry.action))
    .map((entry): Mark => {
      const text = `${actionText(entry.action)}: ${subjectText(entry)}, ${actorText(entry.actor)}`;
      return { time: secondOf(entry.time), kind: "rule", text: entry.reason ? `${text}: ${entry.reason}` : text };
    });
  const presence = events.filter(isRelevant).map(({ time, event, hostname, machine }): Mark => {
    const name = hostname || machine;
    return event === "arrived"
      ? { time: secondOf(time), kind: "start", text: t("{name} started", { name }) }
      : { time: secondOf(time), kind: "stop", text: t("{name} left", { name }) };
  });
  // A quick restart is not recorded as a departure. Its only sign is that the machine lost its rules.
  const restarts = (kinds[0]?.machines ?? []).filter(isRelevant).flatMap(({ unprotected, hostname, machine }): Mark[] =>
    unprotected
      ? [
          {
            time: secondOf(unprotected.to),
            kind: "start",
            text:
              t("{name} started, and lacked its rules at most {period}", {
                name: hostname || machine,
                period: period(unprotected.from, unprotected.to),
              }) + (unprotected.beforeArrival ? ` ${t("(longer if its first heartbeat was lost)")}` : ""),
          },
        ]
      : [],
  );
  return [...changes, ...presence, ...restarts];
}

/** The marks for the charts of a resource on a machine. An empty name stands for all. */
export function useMarks(app: string, resource: string, machine: string): Mark[] {
  const { data } = useRanged(
    (range, signal) => body(api.GET("/alerts/incidents", { params: { query: { app, ...rangeQuery(range), limit: MAX_MARKS } }, signal })),
    { subject: [app], every: 10, name: t("the marks of alerts") },
  );
  return [...useChangeMarks(app, machine), ...marksOf(data?.incidents ?? [], resource, machine).slice(0, MAX_MARKS)];
}
