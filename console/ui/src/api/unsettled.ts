// Every request that has failed, or has no data yet, is listed here. So is each that a panel speaks for.
// The shell reports the rest, so that no page can forget one.
import { type Signal, signal } from "@preact/signals";
import { useLayoutEffect } from "preact/hooks";
import type { Problem } from "./client";

/** A request without a problem is loading. */
export interface Unsettled {
  /** Also identifies the request. */
  reload: () => void;
  name?: string;
  problem?: Problem;
  /** When the data that is still shown arrived. */
  at?: number;
}

export const unsettled = signal<readonly Unsettled[]>([]);
export const problemShown = signal<readonly Unsettled["reload"][]>([]);
export const loadingShown = signal<readonly Unsettled["reload"][]>([]);

/** Keeps an item in a list for as long as the component is mounted with it. */
export function useListed<T>(list: Signal<readonly T[]>, item: T | undefined) {
  useLayoutEffect(() => {
    if (item === undefined) return;
    list.value = [...list.peek(), item];
    return () => {
      list.value = list.peek().toSpliced(list.peek().indexOf(item), 1);
    };
  }, [item]);
}

/** The unsettled requests that no panel speaks for. */
export const unreported = () =>
  unsettled.value.filter(({ reload, problem }) => !(problem ? problemShown : loadingShown).value.includes(reload));
