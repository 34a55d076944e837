import { signal } from "@preact/signals";
import { useCallback, useEffect, useMemo, useRef, useState } from "preact/hooks";
import { now, serverNow, TICK_SECONDS } from "../view/clock";
import { liveSpan, type Range, range } from "../view/location";
import { asProblem, Problem } from "./client";
import { unsettled, useListed } from "./unsettled";

/** Data from the API. If both data and problem are set, the last reload failed and the data is stale. */
export interface Remote<T> {
  data?: T;
  problem?: Problem;
  /** When the data arrived, in Unix seconds. */
  at?: number;
  /** The data is for the previous variant, and the new data is still loading. */
  outdated?: boolean;
  reload: () => void;
}

interface Options {
  /** What is loaded, such as an app. When it changes, the old data is dropped at once. */
  subject: unknown[];
  /** How it is viewed, such as a filter. When it changes, the old data is shown until the new data arrives. */
  variant?: unknown[];
  /** Seconds between loads. */
  every?: number;
  /** The node may need all of its minute for this, so a late answer is no sign of trouble. */
  heavy?: boolean;
  /** What to call the data in the page's notice of requests that no panel speaks for. */
  name?: string;
}

type Load<T> = (signal: AbortSignal) => Promise<T>;

/** When a request has had no response for this long, the data on show is marked as stale. */
const [STALE_AFTER_SECONDS, HEAVY_STALE_AFTER_SECONDS] = [15, 60];
/** The node answers within a minute, so a request that takes this long is lost, and is sent again. */
const LOST_AFTER_SECONDS = 90;
/** The reload interval is at least this many times the request's duration, so slow queries do not overload the node. */
const SLOW_REQUEST_FACTOR = 8;

const revision = signal(0);

/** Reloads all data on the page. */
export function refresh() {
  revision.value++;
}

const isRetryable = ({ status }: Problem) => status !== 400 && status !== 401 && status !== 403;

/** Loads data and reloads it on the clock's ticks, with at most one request in flight. */
export function useRemote<T>(load: Load<T>, options: Options): Remote<T> {
  const [subject, variant] = [JSON.stringify(options.subject), JSON.stringify(options.variant)];
  const [state, setState] = useState<Omit<Remote<T>, "reload"> & { subject?: string; variant?: string }>({});
  const latest = useRef({ load, options });
  latest.current = { load, options };
  const restart = useRef(() => {});

  useEffect(() => {
    let inFlight: AbortController | undefined;
    let [startedAt, dueAt] = [0, 0];
    const fail = (problem: Problem) =>
      setState((old) => ({ ...(old.subject === subject && old.variant === variant && old), subject, variant, problem }));
    const start = async () => {
      inFlight?.abort();
      const request = new AbortController();
      [inFlight, startedAt] = [request, performance.now() / 1000];
      let interval = latest.current.options.every ?? TICK_SECONDS;
      try {
        const data = await latest.current.load(request.signal);
        if (request.signal.aborted) return;
        setState({ subject, variant, data, at: serverNow() });
        interval = Math.max(interval, SLOW_REQUEST_FACTOR * (performance.now() / 1000 - startedAt));
      } catch (error) {
        if (request.signal.aborted) return;
        fail(asProblem(error));
        interval = isRetryable(asProblem(error)) ? TICK_SECONDS : Infinity;
      }
      [inFlight, dueAt] = [undefined, startedAt + interval - 1];
    };
    restart.current = start;
    // subscribe also calls the function immediately, which starts the first load.
    const unsubscribe = now.subscribe(() => {
      const time = performance.now() / 1000;
      const patience = latest.current.options.heavy ? HEAVY_STALE_AFTER_SECONDS : STALE_AFTER_SECONDS;
      if (inFlight && time - startedAt > patience) fail(new Problem(0));
      if (inFlight ? time - startedAt > LOST_AFTER_SECONDS : time >= dueAt) void start();
    });
    return () => {
      unsubscribe();
      inFlight?.abort();
    };
  }, [subject, variant, revision.value]);

  const reload = useCallback(() => restart.current(), []);
  const own = state.variant === variant ? state : { data: state.data, outdated: true };
  const remote: Remote<T> = state.subject === subject ? { ...own, reload } : { reload };
  const [{ problem, at }, { name }] = [remote, options];
  const entry = useMemo(() => (problem || at === undefined ? { reload, name, problem, at } : undefined), [problem, at, name]);
  useListed(unsettled, entry);
  return remote;
}

/** Like useRemote, for data that depends on the selected time range. */
export function useRanged<T>(load: (range: Range, signal: AbortSignal) => Promise<T>, options: Options): Remote<T> {
  const span = liveSpan.value;
  // A past range is reloaded too, since late data can arrive. A long live range changes little, so it is reloaded less often.
  const every = Math.max(options.every ?? 0, span ? Math.min(Math.max(span / 720, TICK_SECONDS), 60) : 30);
  return useRemote((signal) => load(range.peek(), signal), { ...options, variant: [span || range.value, options.variant], every });
}

/** `run` sends a change, reloads the page's data if it succeeds, and returns whether it did. */
export function useAction() {
  const [state, setState] = useState<{ busy?: boolean; problem?: Problem }>({});
  async function run(change: () => Promise<unknown>): Promise<boolean> {
    setState({ busy: true });
    try {
      await change();
    } catch (error) {
      setState({ problem: asProblem(error) });
      return false;
    }
    setState({});
    refresh();
    return true;
  }
  return { ...state, run, clear: () => setState({}) };
}
