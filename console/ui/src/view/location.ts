// The URL's fragment holds the whole view, with absolute times. Whether the range follows the
// clock is kept in the history entry alone, so a reload stays live and a pasted link shows a fixed range.
import { batch, computed, effect, signal } from "@preact/signals";
import { now, tick } from "./clock";
import { defaultZone } from "./preferences";

/** Unix seconds; `to` is not included. */
export interface Range {
  from: number;
  to: number;
}

export type Params = Record<string, string | undefined>;

/** The URL parameters that say what a page shows. A parameter that is not in the URL is "". */
export type Subject = Record<"app" | "resource" | "machine" | "job", string>;

const DEFAULT_SPAN = 900;

/** The pages that judge history, and so start with a month of it. */
const MONTHLY_PAGES = ["review", "suggestion"];

const defaultSpan = (of: string) => (MONTHLY_PAGES.includes(of) ? 30 * 86400 : DEFAULT_SPAN);

export const page = signal("");
export const params = signal<Params>({});
export const zone = signal(defaultZone.get());
/** The length of the range while it follows the clock. */
export const liveSpan = signal<number | undefined>(DEFAULT_SPAN);
const fixed = signal<Range>({ from: 0, to: 0 });
/** Which parts of the link could not be read. */
export const invalidUrlParts = signal<string[]>([]);
/** If set, Back and Forward change the view only when this function returns true. */
export const leaveGuard = signal<() => boolean>();

export const range = computed<Range>(() => (liveSpan.value ? { from: now.value - liveSpan.value, to: now.value } : fixed.value));

/** Changes when another range is chosen, and not as a live one follows the clock. */
export const rangeKey = computed(() => String(liveSpan.value || [fixed.value.from, fixed.value.to]));

export const iso = (second: number) => new Date(second * 1000).toISOString().replace(".000", "");
export const secondOf = (time: string) => Date.parse(time) / 1000;

function fragment(to: string, given: Params, within?: Range) {
  const entries = Object.entries({ ...given, from: within && iso(within.from), to: within && iso(within.to), tz: zone.value });
  const query = new URLSearchParams(entries.filter((entry): entry is [string, string] => Boolean(entry[1])));
  return `#/${to}?${query.toString().replaceAll("%3A", ":").replaceAll("%2F", "/")}`;
}

/** A link to a page, in the current zone. It keeps the range, unless that page starts with another length than this one. */
export const href = (to: string, given: Params = {}) =>
  fragment(to, given, defaultSpan(to) === defaultSpan(page.value) ? range.value : undefined);

/** A link that keeps the range, whatever the page. */
export const hrefInRange = (to: string, given: Params) => fragment(to, given, range.value);

/** A link of the node's, in the current zone. */
export const zoned = (link: string) => `${link}&tz=${encodeURIComponent(zone.value)}`;

/** A link to this page with some parameters changed. */
export const hrefWith = (changes: Params) => href(page.value, { ...params.value, ...changes });

function isZone(name: string) {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone: name }));
  } catch {
    return false;
  }
}

function read() {
  const [, path = "", query = ""] = /^#\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const { from, to, tz, ...rest } = Object.fromEntries(new URLSearchParams(query));
  const given = { from: Math.floor(secondOf(from ?? "")), to: Math.floor(secondOf(to ?? "")) };
  const hasRange = given.from < given.to;
  const hasZone = tz !== undefined && isZone(tz);
  const entry: { liveSpan?: number } | null = history.state;
  batch(() => {
    tick();
    page.value = path;
    params.value = rest;
    zone.value = hasZone ? tz : defaultZone.get();
    liveSpan.value = hasRange ? entry?.liveSpan : defaultSpan(path);
    if (hasRange) fixed.value = given;
    invalidUrlParts.value = [
      ...((from || to) && !hasRange ? [`from=${from ?? ""} to=${to ?? ""}`] : []),
      ...(tz && !hasZone ? [`tz=${tz}`] : []),
    ];
  });
}

export function navigate(link: string, span = liveSpan.value) {
  history.pushState({ liveSpan: span }, "", link);
  read();
}

/** Changes parameters without a new history entry. */
export function setParams(changes: Params) {
  params.value = { ...params.value, ...changes };
}

export function showRange(shown: Range) {
  navigate(fragment(page.value, params.value, { from: Math.floor(shown.from), to: Math.ceil(shown.to) }), 0);
}

export const followClock = (span = defaultSpan(page.value)) => navigate(hrefWith({}), span);

export function followLocation() {
  read();
  // popstate fires after the URL has changed, so staying on the page means pushing its URL again.
  addEventListener("popstate", () => (leaveGuard.value?.() === false ? navigate(hrefWith({})) : read()));
  effect(() => history.replaceState({ liveSpan: liveSpan.value }, "", hrefWith({})));
  document.addEventListener("click", (event) => {
    const anchor = event.target instanceof Element ? event.target.closest("a") : null;
    const link = anchor?.getAttribute("href");
    if (link?.startsWith("#/") && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
      event.preventDefault();
      // A link keeps a live view live, unless it is about a range of its own.
      navigate(link, anchor?.hasAttribute("data-fixed-range") ? 0 : liveSpan.value);
    }
  });
}
