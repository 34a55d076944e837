import { signal } from "@preact/signals";

export const TICK_SECONDS = 5;

/** A Date header has whole seconds and takes time to arrive, so smaller clock differences are ignored. */
const TOLERANCE_MS = 5000;

let serverAheadMs = 0;

/** The Unix second on the server's clock. A browser's own may be minutes off. */
export const serverNow = () => Math.floor((Date.now() + serverAheadMs) / 1000);

/** The time of the last tick. Live ranges and reloads follow it. It stops while the tab is hidden. */
export const now = signal(serverNow());

export function tick() {
  if (!document.hidden) now.value = serverNow();
}

export function startClock() {
  setInterval(tick, TICK_SECONDS * 1000);
  document.addEventListener("visibilitychange", tick);
}

export function noteServerDate(header: string | null) {
  const ahead = Date.parse(header ?? "") - Date.now();
  if (Math.abs(ahead - serverAheadMs) > TOLERANCE_MS) {
    serverAheadMs = ahead;
    tick();
  }
}
