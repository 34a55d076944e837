import { actionText, actorText } from "../access/actions";
import { api, body, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { may } from "../api/session";
import { Card } from "../components/Card";
import { Pager } from "../components/Filter";
import { Loaded } from "../components/Loaded";
import { Table } from "../components/Table";
import { shortTime } from "../text/format";
import { t } from "../text/translate";
import { hrefWith, params } from "../view/location";
import { Diff } from "./Diff";
import { loadVersion, type Wanted } from "./requests";
import type { RuleSet } from "./rule";

type VersionInfo = Schemas["RuleStamp"];

/** What a version changed. */
export function VersionDiff({ ruleSet, version }: { ruleSet: RuleSet; version: number }) {
  const loaded = useRemote((signal) => loadVersion({ ...ruleSet, version }, signal), { subject: [ruleSet, version], every: Infinity });
  return <Loaded of={loaded}>{({ diff }) => <Diff kind={ruleSet.kind} changes={diff} />}</Loaded>;
}

export function History({ ruleSet, wanted }: { ruleSet: RuleSet; wanted: Wanted }) {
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
      </a>
      {row.reason && <p>{row.reason}</p>}
      <p class="muted">{`${shortTime(row.time)}, ${actorText(row.author)}`}</p>
    </>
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
              detail={(row) => isOpen(row) && <VersionDiff ruleSet={ruleSet} version={row.version} />}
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
