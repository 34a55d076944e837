import { TZDate, tzOffset } from "@date-fns/tz";
import { now } from "../view/clock";
import { secondOf, zone } from "../view/location";
import { t } from "./translate";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });
const twoDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

/** Formats a number briefly. A value above zero is never shown as 0. */
export function amount(value: number): string {
  if (value > 0 && value < 0.01) return "<0.01";
  if (value < 1) return twoDigits.format(value);
  return value >= 100 && value < 100_000 ? whole.format(value) : threeDigits.format(value);
}

export const count = (value: number) => whole.format(value);
export const percent = (ratio: number) => `${amount(ratio * 100)}%`;
export const milliseconds = (value: number) => `${amount(value)} ms`;

export function duration(seconds: number): string {
  const rounded = (unit: number) => ({ n: Math.round(seconds / unit) });
  if (seconds < 60 || (seconds < 120 && seconds !== 60)) return t("{n} s", rounded(1));
  if (rounded(60).n < 120 && seconds !== 3600) return t("{n} min", rounded(60));
  if (seconds < 2 * 86400) return t("{n} h", rounded(3600));
  return t("{n} days", rounded(86400));
}

export function relative(time: string): string {
  const ahead = secondOf(time) - now.value;
  if (ahead > 5) return t("in {time}", { time: duration(ahead) });
  return ahead > -1 ? t("now") : t("{time} ago", { time: duration(-ahead) });
}

/** As 2026-01-31 03:07:00, in the chosen zone. */
export function dateTime(time: number | string): string {
  const second = typeof time === "string" ? secondOf(time) : time;
  const shifted = second * 1000 + tzOffset(zone.value, new Date(second * 1000)) * 60_000;
  return new Date(shifted).toISOString().slice(0, 19).replace("T", " ");
}

/** Like dateTime, but without the date if it is today. */
export function shortTime(time: number | string): string {
  return dateTime(time).replace(dateTime(now.peek()).slice(0, 11), "");
}

/** Formats a range, with the date only once if both ends are on the same day. */
export function period(from: number | string, to: number | string): string {
  const start = dateTime(from);
  return `${start} – ${dateTime(to).replace(start.slice(0, 11), "")}`;
}

/** The value of a datetime-local input, in the chosen zone. */
export const localInput = (second: number) => dateTime(second).replace(" ", "T");

/** Reads a datetime-local input in the chosen zone. */
export function parseLocal(text: string): number {
  const [year = NaN, month = NaN, day = NaN, hour = 0, minute = 0, second = 0] = text.split(/\D/).map(Number);
  return new TZDate(year, month - 1, day, hour, minute, second, zone.value).getTime() / 1000;
}

export function zoneOffset(second: number): string {
  const minutes = tzOffset(zone.value, new Date(second * 1000));
  const rest = Math.abs(minutes) % 60;
  return `UTC${minutes < 0 ? "−" : "+"}${Math.floor(Math.abs(minutes) / 60)}${rest ? `:${rest}` : ""}`;
}
