import { useState } from "preact/hooks";
import { api, body, rangeQuery } from "../api/client";
import { Completeness } from "../chart/coverage";
import { Card } from "../components/Card";
import { CsvButton } from "../components/CsvButton";
import { Loaded } from "../components/Loaded";
import { Empty } from "../components/Notice";
import { useMachineNames, useTargets } from "../machines/targets";
import { useFigures } from "../metrics/figures";
import { Page } from "../shell/Page";
import { shortTime } from "../text/format";
import { t } from "../text/translate";
import type { Subject } from "../view/location";
import { chosenOrder, Demands } from "./Demands";
import { Doubts } from "./Doubts";
import { Findings } from "./Findings";
import { HISTORY_PICKER, ONLY_ON_REQUEST } from "./heavy";

const [MAX_ROWS, CSV_PAGE_ROWS] = [1000, 10000];

export function ReviewPage({ app }: Subject) {
  const nameOf = useMachineNames(useTargets(app, 60).data?.targets);
  const [reloads, setReloads] = useState(0);
  const query = { app: app || undefined, ...chosenOrder() };
  const review = useFigures(
    (range, signal) => body(api.GET("/rules/review", { params: { query: { ...query, ...rangeQuery(range), limit: MAX_ROWS } }, signal })),
    { ...ONLY_ON_REQUEST, subject: [app], variant: [query, reloads], name: t("the review") },
  );
  const csvPage = (from: string, to: string) => (cursor?: string) =>
    api.GET("/rules/review", { params: { query: { ...query, from, to, cursor, limit: CSV_PAGE_ROWS, format: "csv" } }, parseAs: "text" });
  const actions = (
    <>
      <button type="button" onClick={() => setReloads(reloads + 1)}>
        {t("Reload")}
      </button>
      {review.at && <span class="muted">{t("As of {time}", { time: shortTime(review.at) })}</span>}
    </>
  );
  return (
    <Page {...HISTORY_PICKER} title={t("Limit review")} app={app} actions={actions}>
      <Loaded of={review}>
        {(answer) => (
          <>
            <Card title={t("Findings")} note={<Completeness {...answer.coverage} />}>
              <Findings of={answer} nameOf={nameOf} />
            </Card>
            <Doubts apps={answer.apps} />
            <Card title={t("Resources")} actions={<CsvButton file="review.csv" loadPage={csvPage(answer.from, answer.to)} />}>
              <p class="muted">
                {t("Demand is the most calls, passed and blocked, of one machine in one second. Its change is since the period before.")}
              </p>
              {answer.total === 0 ? (
                <Empty title={t("No traffic was collected in this range. Widen it, or check the machines.")} />
              ) : (
                <Demands of={answer} withApp={!app} nameOf={nameOf} />
              )}
              {answer.total > answer.resources.length && (
                <p class="muted">
                  {t("The first {shown} of {n} resources in this order. The CSV has all.", {
                    shown: answer.resources.length,
                    n: answer.total,
                  })}
                </p>
              )}
            </Card>
          </>
        )}
      </Loaded>
    </Page>
  );
}
