import { type ComponentChildren, createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Problem } from "../api/client";
import type { Remote } from "../api/remote";
import { loadingShown, problemShown, unreported, useListed } from "../api/unsettled";
import { shortTime } from "../text/format";
import { t } from "../text/translate";
import { Message } from "./Message";
import { Notice } from "./Notice";

function explain({ status, details }: Problem): [title: string, advice?: string] {
  if (status === 0) return [t("Muster does not answer"), t("Check your network, and that the node is running.")];
  if (status === 401) return [t("You are not logged in")];
  if (status === 403) return [t("Your role does not allow this"), t("Ask an admin for the role.")];
  if (status === 404) return [t("Not found"), t("Check the name in the link, or start from the fleet.")];
  if (status === 429) return [t("Too many requests"), t("Wait a moment, and try again.")];
  if (details.code === "limit") return [t("This range is too large"), t("Choose a shorter one.")];
  if (status < 500) return [t("Muster refused this")];
  if (status === 502)
    return [t("Muster cannot ask this machine"), t("Its health, at the top of this page, may have the cause and the fix.")];
  return [t("Muster cannot answer this now"), t("Check its store and its coordinator; muster doctor does both.")];
}

export function ProblemNotice({ problem, retry }: { problem?: Problem; retry?: () => void }) {
  if (!problem) return null;
  const [title, advice] = explain(problem);
  const again = retry && (
    <button type="button" onClick={retry}>
      {t("Try again")}
    </button>
  );
  return (
    <Notice tone="bad" title={title} actions={again}>
      {problem.message && (
        <p>
          <Message of={problem.message} />
        </p>
      )}
      {advice && <p>{advice}</p>}
    </Notice>
  );
}

function Cause({ of }: { of: Problem }) {
  return (
    <p>
      {explain(of)[0]}
      {of.status > 0 && (
        <>
          : <Message of={of.message} />
        </>
      )}
    </p>
  );
}

const causeOf = (problem?: Problem) => problem && (problem.status > 0 ? `${problem.status} ${problem.message}` : "no answer");

/** Why the panel around this one is stale. A panel that is stale for the same cause does not say so again. */
const OuterCause = createContext<string | undefined>(undefined);

/** Says why there is no data, or how old it is. */
export function LoadProblem({ of }: { of: Remote<unknown> }) {
  useListed(problemShown, of.reload);
  const outerCause = useContext(OuterCause);
  if (!of.problem || of.data === undefined) return <ProblemNotice problem={of.problem} retry={of.reload} />;
  if (causeOf(of.problem) === outerCause) return null;
  return (
    <Notice tone="warn" title={t("Stale: as of {time}", { time: shortTime(of.at ?? 0) })}>
      <Cause of={of.problem} />
    </Notice>
  );
}

export function Loading() {
  return (
    <p class="loading" role="status">
      {t("Loading…")}
    </p>
  );
}

/** Shows remote data, or that it is loading, has failed or is stale. */
export function Loaded<T>({ of, children }: { of: Remote<T>; children: (data: T & {}) => ComponentChildren }) {
  // Data for the previous variant stays, and the page's own note then says that it is loading.
  useListed(loadingShown, of.data == null ? of.reload : undefined);
  return (
    <>
      <LoadProblem of={of} />
      {of.data == null ? (
        !of.problem && <Loading />
      ) : (
        <div class={of.problem ? "stack stale" : "stack"} aria-busy={of.outdated}>
          <OuterCause.Provider value={causeOf(of.problem)}>{children(of.data)}</OuterCause.Provider>
        </div>
      )}
    </>
  );
}

/** Says which of the page's requests are loading, stale or failed, where no panel does. */
export function OtherRequests() {
  // A login that has ended has its dialog, and a mistake in a search is shown at the search box.
  const requests = unreported().filter(({ problem }) => problem?.status !== 401 && !problem?.details.position);
  const namesOf = (some: typeof requests) => [...new Set(some.map(({ name }) => name ?? t("part of this page")))].join(t(", "));
  const groups = Map.groupBy(requests, ({ problem, at }) => problem && `${at === undefined} ${causeOf(problem)}`);
  return (
    <>
      {[...groups].map(([key, group]) => {
        const [problem, at, names] = [group[0]?.problem, group[0]?.at, namesOf(group)];
        return problem ? (
          <Notice
            key={key}
            tone="warn"
            title={
              at === undefined ? t("Not loaded: {names}", { names }) : t("Stale, as of {time}: {names}", { time: shortTime(at), names })
            }
          >
            <Cause of={problem} />
          </Notice>
        ) : (
          <p key="loading" class="loading floating">
            {t("Loading {names}…", { names })}
          </p>
        );
      })}
    </>
  );
}
