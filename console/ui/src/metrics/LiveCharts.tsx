import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { followLive, type StreamEvent } from "../api/stream";
import { type LiveSeconds, withLive, withMessage } from "../chart/live";
import type { Answer } from "../chart/points";
import { Message } from "../components/Message";
import { t } from "../text/translate";
import { liveSpan } from "../view/location";
import { OVERFLOW } from "./measures";

/** In a longer range the live seconds would not fill a pixel or two. */
const LONGEST_SPAN = 3600;
/** After this many messages without a newer second, the page says that it waits. */
const PATIENCE = 3;

interface State {
  subject: string;
  seconds: LiveSeconds;
  last?: StreamEvent;
  /** How many messages in a row have had no newer second. */
  unchanged: number;
}

const newestOf = (seconds: LiveSeconds) => Math.max(...seconds.keys());

function next(state: State, last: StreamEvent): State {
  if (typeof last === "string") return { ...state, last };
  const seconds = withMessage(state.seconds, last);
  return { ...state, last, seconds, unchanged: newestOf(seconds) > newestOf(state.seconds) ? 0 : state.unchanged + 1 };
}

function Status({ of: { last, seconds, unchanged } }: { of: State }) {
  const tally = seconds.get(newestOf(seconds))?.tally;
  const without = t("The newest seconds are not read live, so the charts end where the stored ones do:");
  if (last === "lost") return <>{`${without} ${t("no stream arrives from Muster, or a proxy holds it back")}`}</>;
  if (last === "crowded") return <>{`${without} ${t("four other windows of this browser are live")}`}</>;
  if (last?.unavailable) {
    return (
      <>
        {without} <Message of={last.unavailable} />
      </>
    );
  }
  if (!tally || unchanged >= PATIENCE) return <>{t("The newest seconds are shown once every machine has delivered them.")}</>;
  return (
    <>
      <i class="provisional" />
      {tally.state === "incomplete"
        ? t("The shaded seconds are read live, from only {collected} of {expected} machines.", { ...tally })
        : t("The shaded seconds are read live, and are provisional.")}
    </>
  );
}

interface Props {
  answer: Answer;
  /** Empty for all. */
  machine: string;
  children: (answer: Answer) => ComponentChildren;
}

/** Shows charts of an answer, which in a short live range goes on with the newest seconds. */
export function LiveCharts({ answer, machine, children }: Props) {
  const subject = JSON.stringify([answer.app, machine]);
  const empty: State = { subject, seconds: new Map(), unchanged: 0 };
  const [state, setState] = useState(empty);
  const resources = answer.series.map(({ resource }) => resource).filter((resource) => resource !== OVERFLOW);
  const query = new URLSearchParams({ app: answer.app, ...(machine && { machine }) });
  for (const resource of resources.sort()) query.append("resource", resource);
  const wanted = resources.length > 0 && (liveSpan.value || Infinity) <= LONGEST_SPAN;
  useEffect(() => {
    if (wanted) return followLive(query, (event) => setState((old) => next(old.subject === subject ? old : empty, event)));
  }, [wanted, String(query)]);
  const own = state.subject === subject ? state : empty;
  return (
    <>
      {children(wanted ? withLive(answer, own.seconds) : answer)}
      {wanted && (
        <small class="live muted">
          <Status of={own} />
        </small>
      )}
    </>
  );
}
