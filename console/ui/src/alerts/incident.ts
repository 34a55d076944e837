// The words for an incident. Of its ends, only a recovery may look like good news.
import { actorText } from "../access/actions";
import type { Schemas } from "../api/client";
import type { Mark } from "../chart/Timeline";
import type { Tone } from "../components/Notice";
import { resourceText } from "../metrics/measures";
import { kindText } from "../rules/describe";
import { resultOf } from "../rules/judging";
import { count, duration, milliseconds, shortTime } from "../text/format";
import { labelFor, t } from "../text/translate";
import { secondOf } from "../view/location";

export type Incident = Schemas["Incident"];
type Facts = Incident["facts"];

export const isOpen = ({ state }: { state: string }) => state === "firing" || state === "lacks_data";

export const listed = (texts: (string | false | undefined)[]) => texts.filter(Boolean).join(t(", "));

/** Whether it is news of a canary or a plan. That never fired, has no alert, and is no recovery. */
export const isEvent = ({ watch }: Incident) => watch === "change";

function eventOf(name: string): { tone: Tone; text: string; meaning?: string } {
  switch (name) {
    case "canary-passed":
      return { ...resultOf("passed"), meaning: t("Muster promoted it to all machines.") };
    case "canary-failed":
      return { ...resultOf("failed"), meaning: t("Muster aborted it.") };
    case "canary-inconclusive":
      return { ...resultOf("inconclusive"), meaning: t("Muster left it to a person to promote or abort.") };
    case "plan-missed":
      return { tone: "bad", text: t("Plan missed"), meaning: t("Its rules were not changed.") };
    case "plan-failed":
      return { tone: "bad", text: t("Plan failed"), meaning: t("Its rules were not changed.") };
    default:
      return { tone: "quiet", text: name };
  }
}

export const severityText = (severity: string) =>
  labelFor(severity, { critical: t("Critical"), warning: t("Warning"), info: t("For information") });

/** An incident's state, and what that means where its name does not say. */
export function stateOf({ state, severity, watch, alert }: Incident): { tone: Tone; text: string; meaning?: string } {
  const tone = severity === "critical" ? "bad" : "warn";
  switch (state) {
    case "firing": {
      const meanings: Partial<Record<Incident["watch"], string>> = {
        collection: t("A machine is not collected."),
        rules: t("The wanted rules are not in force, or have drifted."),
        expiry: t("A temporary rule is about to end."),
      };
      return { tone, text: t("Firing"), meaning: meanings[watch] };
    }
    case "happened":
      return eventOf(alert);
    case "lacks_data":
      return { tone, text: t("Lacks data"), meaning: t("The latest data is too incomplete to say whether this still holds.") };
    case "no_data":
      return {
        tone: "warn",
        text: t("No data"),
        meaning: t("It ended because data was missing for too long. The problem may still be there."),
      };
    case "removed":
      return {
        tone: "quiet",
        text: t("Alert removed"),
        meaning: t("Its alert was deleted, disabled or changed. The problem may still be there."),
      };
    case "recovered": {
      const meanings: Partial<Record<Incident["watch"], string>> = {
        collection: t("The machine is collected again, or has left."),
        rules: t("The rules are in force again, or the machine has left."),
        expiry: t("The temporary rule has ended, or was kept."),
      };
      return meanings[watch] ? { tone: "info", text: t("Ended"), meaning: meanings[watch] } : { tone: "good", text: t("Recovered") };
    }
    default:
      return { tone: "quiet", text: state };
  }
}

/** The part of its app that an incident is about. */
export function subjectOf({ watch, resource, machine, kind, others, facts }: Incident): string {
  if (watch === "blindness") return t("Alerts are blind");
  if (others) return facts.others ? t("{n} more, too many to list", { n: facts.others }) : t("The rest, too many to list");
  const host = watch === "collection" ? facts.machines?.[0] : undefined;
  return listed([resource && resourceText(resource), host ?? machine, kind && kindText(kind)]) || t("The whole app");
}

function callsText({ from, to, partial, block, pass, exception }: NonNullable<Facts["traffic"]>) {
  const number = (n: number) => ({ n: partial ? t("at least {n}", { n }) : count(n) });
  const calls = listed([
    block > 0 && t("{n} blocked", number(block)),
    pass > 0 && t("{n} passed", number(pass)),
    exception > 0 && t("{n} failed", number(exception)),
  ]);
  const time = duration(secondOf(to) - secondOf(from));
  return calls ? t("{calls} in {time}.", { calls, time }) : !partial && t("No call in {time}.", { time });
}

function machinesText({ affected: n = 0, expected: all = 0, machines }: Facts) {
  if (n === 0) return false;
  const named = machines?.length ? t(" ({text})", { text: listed([...machines, machines.length < n && "…"]) }) : "";
  if (n < all) return t("On {n} of {all} machines{named}.", { n, all, named });
  if (n > all) return t("On {n} {n|machine|machines}{named}.", { n, named });
  return n === 1 ? t("On the only machine{named}.", { named }) : t("On all {n} machines.", { n });
}

function limitText({ found, perSecond: n = 0, shared, machine }: NonNullable<Facts["limit"]>) {
  if (!found) return t("No flow rule limited its rate on {machine}.", { machine });
  return shared
    ? t("The limit was {n} a second, for all machines together.", { n })
    : t("The limit on {machine} was {n} a second.", { machine, n });
}

function ruleChangeText({ time, kind, version, author, reason }: NonNullable<Facts["ruleChange"]>) {
  const why = reason ? t(" ({text})", { text: reason }) : "";
  return t("{author} changed the rules at {time}: {kind} v{version}{why}.", {
    author: actorText(author),
    time: shortTime(time),
    kind: kindText(kind),
    version: String(version),
    why,
  });
}

/** What was known when it fired, as sentences. A cause and a fix are the node's messages, and are left out. */
export function factsOf({ facts, when, watch }: Incident): string[] {
  const { traffic, limit, ruleChange, arrivals, expires, temporary } = facts;
  // The condition of an alert on all apps is hidden from some users.
  const mayUse = (measure: RegExp) => !when || measure.test(when);
  const peak = (n: number) => ({ n: traffic?.partial ? t("at least {n}", { n }) : n });
  return [
    traffic && callsText(traffic),
    traffic?.lastWeek !== undefined && t("{n} {n|call|calls} a week before.", { n: traffic.lastWeek }),
    traffic?.rt && mayUse(/\b(peak_)?rt\b/i) && t("Calls took {time} on average.", { time: milliseconds(traffic.rt) }),
    traffic?.machinePeakPass && mayUse(/limit_ratio|peak_pass/i) && t("One machine passed {n} in a second.", peak(traffic.machinePeakPass)),
    watch !== "collection" && machinesText(facts),
    limit && limitText(limit),
    expires && t("It ends at {time}, for {names}.", { time: shortTime(expires), names: listed(temporary ?? []) || "–" }),
    ruleChange && ruleChangeText(ruleChange),
    arrivals &&
      t("{n} {n|machine|machines} had just joined, the latest {name} at {time}.", {
        n: arrivals.count,
        name: arrivals.latest,
        time: shortTime(arrivals.time),
      }),
  ].filter((text): text is string => Boolean(text));
}

export function toldText(incident: Incident): string {
  if (incident.missed) return t("It was found only afterwards, so nobody was told.");
  const names = Object.entries(incident.told ?? {}).map(([name, state]) =>
    isOpen({ state }) && !isOpen(incident) && !isEvent(incident) ? t("{name} (not of its end)", { name }) : name,
  );
  return names.length > 0 ? t("Told: {names}.", { names: listed(names) }) : t("No receiver has been told.");
}

/** The marks for a chart of one resource and machine. An empty name stands for all. A verdict has its mark as a change of rules. */
export function marksOf(incidents: Incident[], resource: string, machine: string): Mark[] {
  const fits = (shown: string, own?: string) => !shown || !own || own === shown;
  return incidents
    .filter((incident) => !isEvent(incident) && fits(resource, incident.resource) && fits(machine, incident.machine))
    .map((incident) => {
      const end = listed([stateOf(incident).text, incident.ended && shortTime(incident.ended)]);
      return {
        kind: "alert",
        time: secondOf(incident.started),
        until: incident.ended ? secondOf(incident.ended) : Infinity,
        text: t("{alert} fired: {subject}", { alert: incident.alert, subject: subjectOf(incident) }) + t(" ({text})", { text: end }),
      };
    });
}
