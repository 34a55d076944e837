// The words for a review's figures. Bounds stay bounds, and what is unknown is never a zero.
import type { Schemas } from "../api/client";
import type { MachineNames } from "../chart/coverage";
import type { Tone } from "../components/Notice";
import { count, dateTime, duration } from "../text/format";
import { t } from "../text/translate";

type Peak = Schemas["ReviewPeak"];

export function findingOf(kind: string): [tone: Tone, title: string] {
  const kinds = new Map<string, [Tone, string]>([
    ["blocks", ["bad", t("Blocks ordinary traffic")]],
    ["uneven", ["bad", t("Uneven load")]],
    ["soon", ["warn", t("Will block soon")]],
    ["unprotected", ["warn", t("Busy, with no rule")]],
    ["too_high", ["info", t("Limit too high")]],
    ["unused", ["info", t("Unused rule")]],
  ]);
  return kinds.get(kind) ?? ["quiet", kind];
}

export const demandText = ({ demand, demandAtMost }: Peak) => (demandAtMost ? `${count(demand)}–${count(demandAtMost)}` : count(demand));

export function whenText({ at, withinSeconds }: Peak): string | undefined {
  return at && (withinSeconds ? t("within {time} from {start}", { time: duration(withinSeconds), start: dateTime(at) }) : dateTime(at));
}

export function peakText(peak: Peak, nameOf: MachineNames): string {
  const machine = peak.machine && t("on {name}", { name: nameOf(peak.machine) });
  return [t("{n} calls a second", { n: demandText(peak) }), whenText(peak), machine].filter(Boolean).join(t(", "));
}

/** A share in whole percent. One that is not 0 or 1 never looks so. */
export function shareText(share: number): string {
  const [size, sign] = [Math.abs(share) * 100, share < 0 ? "−" : ""];
  const nearEnd = (size > 0 && size < 1) || (size > 99 && size < 100);
  return `${sign}${nearEnd ? Math.min(Math.max(0.1, Math.round(size * 10) / 10), 99.9) : count(size)}%`;
}

export function changeText({ change, changeAtMost }: Pick<Schemas["ReviewResource"], "change" | "changeAtMost">): string {
  if (change === undefined) return "–";
  const [least, most] = [change, changeAtMost ?? change].map((share) => `${share > 0 ? "+" : ""}${shareText(share)}`);
  return least === most ? `${least}` : `${least} … ${most}`;
}

export function usableText({ usable: n, unit }: Schemas["ReviewData"]): string {
  if (unit === "days") return t("{n} usable {n|day|days}", { n });
  return unit === "hours" ? t("{n} usable {n|hour|hours}", { n }) : t("{n} usable {n|minute|minutes}", { n });
}

/** Whether a finding could be missing, or the app has another note. */
export const isInDoubt = ({ rulesKnown, notes, data }: Schemas["ReviewApp"]) =>
  !rulesKnown || Boolean(notes?.length) || data.state === "incomplete";
