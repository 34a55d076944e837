// What a plan's state and times mean, and the words for them.
import type { Tone } from "../components/Notice";
import { kindText } from "../rules/describe";
import { dateTime, period, relative } from "../text/format";
import { t } from "../text/translate";
import { secondOf } from "../view/location";
import type { Part, Plan } from "./requests";

type State = Plan["state"];

export const wentWrong = ({ state }: { state: State }) => state === "missed" || state === "failed";

/** Whether a part is still to start or to end. */
export const isOpen = ({ until }: Plan, { state }: Part) => state === "scheduled" || (state === "started" && Boolean(until));

export function stateOf(state: State): [tone: Tone, text: string] {
  const states: Record<State, [Tone, string]> = {
    scheduled: ["info", t("Scheduled")],
    started: ["info", t("Started")],
    ended: ["quiet", t("Ended")],
    missed: ["bad", t("Missed")],
    failed: ["bad", t("Failed")],
    cancelled: ["quiet", t("Cancelled")],
    undone: ["quiet", t("Undone")],
  };
  return states[state] ?? ["quiet", state];
}

export const partText = ({ app, kind }: Part) => `${app} / ${kindText(kind)}`;

export const timeText = ({ at, until }: Plan) => (until ? period(at, until) : t("From {time}, for good", { time: dateTime(at) }));

/** What it does next, if anything. */
export function nextText({ state, at, until }: Plan): string | undefined {
  if (state === "scheduled") return t("Starts {relative}", { relative: relative(at) });
  return state === "started" && until ? t("Goes back {relative}", { relative: relative(until) }) : undefined;
}

const UNITS = Object.entries({ d: 86400, h: 3600, m: 60, s: 1 });

/** Its exact length as the API reads it, such as 1h30m. It is empty for a permanent plan. */
export function lengthOf({ at, until = at }: Pick<Plan, "at" | "until">): string {
  let rest = Math.round(secondOf(until) - secondOf(at));
  return UNITS.map(([unit, seconds]) => {
    const n = Math.floor(rest / seconds);
    rest %= seconds;
    return n ? `${n}${unit}` : "";
  }).join("");
}
