import { attempt } from "../view/preferences";
import type { Schemas } from "./client";

/** A message, or the reason on this side why none comes. */
export type StreamEvent = Schemas["Live"] | "lost" | "crowded";

/** A browser opens six connections to a node for all its windows. Streams must leave some for requests. */
const SLOTS = [0, 1, 2, 3].map((slot) => `muster.stream.${slot}`);
const SLOT_LIFETIME_MS = 3000;
const RETRY_MS = 5000;
/** The node sends a message each second. So after this long the connection is dead, or a proxy holds them back. */
const SILENCE_MS = 8000;

const holderOf = (slot: string) => {
  const [holder, time] = (localStorage.getItem(slot) ?? "").split(" ");
  return Date.now() - Number(time) < SLOT_LIFETIME_MS ? holder : undefined;
};

/** Takes or renews a slot. It succeeds if the browser blocks storage. */
const holdSlot = (id: string) =>
  attempt(() => {
    const slot = SLOTS.find((one) => holderOf(one) === id) ?? SLOTS.find((one) => !holderOf(one));
    if (slot) localStorage.setItem(slot, `${id} ${Date.now()}`);
    return Boolean(slot);
  }) ?? true;

function freeSlot(id: string) {
  attempt(() => {
    for (const slot of SLOTS) if (holderOf(slot) === id) localStorage.removeItem(slot);
  });
}

/** Follows /live while the tab is visible, until the returned function is called. */
export function followLive(query: URLSearchParams, use: (event: StreamEvent) => void): () => void {
  const id = String(Math.random());
  let source: EventSource | undefined;
  let [heardAt, retryAt] = [0, 0];
  const close = (reason?: "lost" | "crowded") => {
    source?.close();
    source = undefined;
    freeSlot(id);
    if (reason) use(reason);
  };
  const open = () => {
    let explained = false;
    source = new EventSource(`api/v1/live?${query}`);
    heardAt = performance.now();
    source.onmessage = ({ data }) => {
      const message: Schemas["Live"] = JSON.parse(data);
      [heardAt, explained] = [performance.now(), Boolean(message.unavailable)];
      use(message);
    };
    source.onerror = () => {
      retryAt = performance.now() + RETRY_MS;
      close(explained ? undefined : "lost");
    };
  };
  const check = () => {
    if (document.hidden) close();
    else if (performance.now() < retryAt) return;
    else if (!holdSlot(id)) close("crowded");
    else if (!source) open();
    else if (performance.now() - heardAt > SILENCE_MS) close("lost");
  };
  const timer = setInterval(check, 1000);
  document.addEventListener("visibilitychange", check);
  check();
  return () => {
    clearInterval(timer);
    document.removeEventListener("visibilitychange", check);
    close();
  };
}
