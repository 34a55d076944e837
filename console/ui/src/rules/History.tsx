import { actionText, actorText } from "../access/actions";
import { api, body, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { may } from "../api/session";
import type { MachineNames } from "../chart/coverage";
import { Card } from "../components/Card";
import { Pager } from "../components/Filter";
import { Loaded } from "../components/Loaded";
import { Reason } from "../components/Message";
import { Badge } from "../components/Notice";
import { Table } from "../components/Table";
import { PlanLink } from "../plans/PlanLink";
import { duration, period, shortTime } from "../text/format";
import { t } from "../text/translate";
import { hrefWith, params } from "../view/location";
import { CanaryFigures } from "./CanaryFigures";
import { someOf } from "./effects";
import { resultOf } from "./judging";
import { Preview } from "./Preview";
import { loadVersion, type Wanted } from "./requests";
import type { RuleSet } from "./rule";

type VersionInfo = Schemas["RuleStamp"];

/** What a version changed. */
export function VersionDiff({ ruleSet, version, nameOf }: { ruleSet: RuleSet; version: number; nameOf?: MachineNames }) {
  const loaded = useRemote((signal) => loadVersion({ ...ruleSet, version }, signal), { subject: [ruleSet, version], every: Infinity });
  return <Loaded of={loaded}>{({ groups, diff }) => <Preview kind={ruleSet.kind} of={{ groups, diff }} nameOf={nameOf} />}</Loaded>;
}

function Summary({ of: { canaryPercent, until, subjects, rules } }: { of: Schemas["RuleSummary"] }) {
  return (
    <>
      {canaryPercent && <Badge tone="warn">{t("canary, {n}%", { n: canaryPercent })}</Badge>}{" "}
      {until && <Badge tone="info">{t("until {time}", { time: shortTime(until) })}</Badge>}
      {subjects && <p>{someOf(subjects, rules)}</p>}
    </>
  );
}

export function History({ ruleSet, wanted, nameOf }: { ruleSet: RuleSet; wanted: Wanted; nameOf: MachineNames }) {
  const query = { ...ruleSet, below: Number(params.value.cursor) || undefined, limit: 10 };
  const history = useRemote((signal) => body(api.GET("/rules/history", { params: { query }, signal })), {
    subject: [ruleSet],
    variant: [query, wanted.version],
    every: Infinity,
  });
  const isOpen = (row: VersionInfo) => params.value.version === String(row.version);
  const what = (row: VersionInfo) => (
    <>
      <a href={hrefWith({ version: isOpen(row) ? undefined : String(row.version) })} class="opens" aria-expanded={isOpen(row)}>
        {row.version}: {actionText(`rules.${row.action}`)}
      </a>{" "}
      {row.action === "outside" && <Badge tone="info">{t("from outside")}</Badge>}
      {row.verdict && <Badge tone={resultOf(row.verdict.result).tone}>{resultOf(row.verdict.result).text}</Badge>}{" "}
      {row.judgeSeconds && <Badge tone="info">{t("judged for {time}", { time: duration(row.judgeSeconds) })}</Badge>}{" "}
      {row.summary && <Summary of={row.summary} />}
      {row.plan && (
        <p>
          {t("Plan:")} <PlanLink name={row.plan} />
        </p>
      )}
      {row.reason && (
        <p>
          <Reason of={row} />
        </p>
      )}
      <p class="muted">{`${shortTime(row.time)}, ${actorText(row.author)}`}</p>
    </>
  );
  const details = ({ version, verdict }: VersionInfo) => (
    <div class="stack">
      {verdict && <p class="muted">{t("Judged on {period}", { period: period(verdict.from, verdict.to) })}</p>}
      <CanaryFigures of={verdict?.figures} />
      <VersionDiff ruleSet={ruleSet} version={version} nameOf={nameOf} />
    </div>
  );
  const rollback = (row: VersionInfo) =>
    row.version < wanted.version &&
    row.action !== "release" && (
      <a class="button" href={hrefWith({ rollback: String(row.version) })}>
        {t("Roll back to {n}", { n: row.version })}
      </a>
    );
  return (
    <Card title={t("History")}>
      <Loaded of={history}>
        {({ versions, next }) => (
          <>
            <Table
              name={t("History")}
              rows={versions}
              rowKey={(row) => row.version}
              detail={(row) => isOpen(row) && details(row)}
              columns={[
                { title: t("Version"), cell: what, className: "prose" },
                wanted.adopted && may("editor", ruleSet.app) && { title: t("Actions"), cell: rollback, className: "actions" },
              ]}
            />
            <Pager next={next} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
