import type { ComponentChildren } from "preact";
import type { Problem } from "../api/client";
import type { Remote } from "../api/remote";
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

/** Says why there is no data, or how old it is. */
export function LoadProblem({ of }: { of: Remote<unknown> }) {
  if (!of.problem || of.data === undefined) return <ProblemNotice problem={of.problem} retry={of.reload} />;
  return (
    <Notice tone="warn" title={t("Stale: as of {time}", { time: shortTime(of.at ?? 0) })}>
      <p>
        {explain(of.problem)[0]}
        {of.problem.status > 0 && (
          <>
            : <Message of={of.problem.message} />
          </>
        )}
      </p>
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
  return (
    <>
      <LoadProblem of={of} />
      {of.data == null ? (
        !of.problem && <Loading />
      ) : (
        <div class={of.problem ? "stack stale" : "stack"} aria-busy={of.outdated}>
          {children(of.data)}
        </div>
      )}
    </>
  );
}
