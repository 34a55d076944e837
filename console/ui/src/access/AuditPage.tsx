import { api, body, rangeQuery, type Schemas } from "../api/client";
import { useRanged, useRemote } from "../api/remote";
import { may } from "../api/session";
import { CsvButton } from "../components/CsvButton";
import { Filter, Pager } from "../components/Filter";
import { Check, Select } from "../components/fields";
import { Loaded } from "../components/Loaded";
import { Reason } from "../components/Message";
import { Empty } from "../components/Notice";
import { Table } from "../components/Table";
import { PlanLink } from "../plans/PlanLink";
import { Difference } from "../rules/Diff";
import { VersionDiff } from "../rules/History";
import { isRule, KINDS, listIn } from "../rules/rule";
import { Page } from "../shell/Page";
import { dateTime } from "../text/format";
import { t } from "../text/translate";
import { href, hrefWith, iso, params, range, type Subject, secondOf, setParams } from "../view/location";
import { actionText, actorText, isOfPlan, subjectText } from "./actions";

type Entry = Schemas["AuditEntry"];

const kindOf = (entry: Entry) =>
  KINDS.find((kind) => entry.action.startsWith("rules.") && !isOfPlan(entry.action) && kind === entry.subject);

/** The list leaves out each entry's before and after, so this fetches the full entry. */
function BeforeAndAfter({ entry }: { entry: Entry }) {
  const query = { app: entry.app, action: entry.action, from: entry.time, to: iso(Math.floor(secondOf(entry.time)) + 1), limit: 1000 };
  const fullEntry = useRemote(
    async (signal) => (await body(api.GET("/audit", { params: { query }, signal }))).entries.find(({ id }) => id === entry.id) ?? entry,
    { subject: [entry.id], every: Infinity },
  );
  const kind = kindOf(entry);
  const rulesIn = (state: unknown) => (isRule(state) ? listIn(state.rules) : []);
  const state = (title: string, value: unknown) => (
    <div>
      <b>{title}</b>
      <pre>{value == null ? "–" : JSON.stringify(value, null, 2)}</pre>
    </div>
  );
  return (
    <Loaded of={fullEntry}>
      {({ before, after }) =>
        kind && entry.action === "rules.drift" ? (
          <Difference kind={kind} of={{ missing: rulesIn(before), extra: rulesIn(after) }} />
        ) : (
          <div class="pair">
            {state(t("Before"), before)}
            {state(t("After"), after)}
          </div>
        )
      }
    </Loaded>
  );
}

function Details({ entry }: { entry: Entry }) {
  const [kind, { app, version }] = [kindOf(entry), entry];
  if (isOfPlan(entry.action) && entry.subject) {
    return (
      <div class="stack">
        <p>
          {t("Plan:")} <PlanLink name={entry.subject} />
        </p>
        <BeforeAndAfter entry={entry} />
      </div>
    );
  }
  if (!kind || !app || !version) return <BeforeAndAfter entry={entry} />;
  return (
    <div class="stack">
      <VersionDiff ruleSet={{ app, kind }} version={version} />
      <div class="row">
        <a class="button" href={href("rules", { app, kind })}>
          {t("The rules now")}
        </a>
        {version > 1 && entry.action !== "rules.adopt" && entry.action !== "rules.release" && may("editor", app) && (
          <a class="button" href={href("rules", { app, kind, rollback: String(version - 1) })}>
            {t("Roll back to {n}", { n: version - 1 })}
          </a>
        )}
      </div>
    </div>
  );
}

function Entries({ entries, withApp }: { entries: Entry[]; withApp: boolean }) {
  if (entries.length === 0) return <Empty title={t("No change is on record. Loosen the filters, if any are set.")} />;
  const isOpen = (entry: Entry) => params.value.entry === entry.id;
  const what = (entry: Entry) => (
    <>
      <a href={hrefWith({ entry: isOpen(entry) ? undefined : entry.id })} class="opens" aria-expanded={isOpen(entry)}>
        {actionText(entry.action)}
      </a>{" "}
      {subjectText(entry)}
      {entry.count && entry.last && (
        <p class="muted">{t("{n} times, the last at {time}", { n: entry.count, time: dateTime(entry.last) })}</p>
      )}
      <p class="phone muted">
        {[actorText(entry.actor), entry.app].filter(Boolean).join(" · ")}
        {entry.reason && " · "}
        <Reason of={entry} />
      </p>
    </>
  );
  return (
    <Table
      name={t("Audit log")}
      rows={entries}
      rowKey={(entry) => entry.id}
      detail={(entry) => isOpen(entry) && <Details entry={entry} />}
      columns={[
        { title: t("Time"), cell: (entry) => dateTime(entry.time), className: "when" },
        { title: t("Who"), cell: (entry) => actorText(entry.actor), className: "minor" },
        withApp && { title: t("App"), cell: ({ app }) => app && <a href={href("audit", { app })}>{app}</a>, className: "minor" },
        { title: t("What"), cell: what, className: "prose" },
        { title: t("Reason"), cell: (entry) => <Reason of={entry} />, className: "prose minor" },
      ]}
    />
  );
}

/** An entry can hold two whole lists of rules, so a page is smaller than the API allows. */
const CSV_PAGE_ROWS = 200;

export function AuditPage({ app }: Subject) {
  const { actor = "", action = "", cursor, within } = params.value;
  const filters = { app, actor: actor.trim() === t("anonymous") ? "anonymous" : actor.trim(), action };
  const log = useRanged(
    (range, signal) =>
      body(api.GET("/audit", { params: { query: { ...filters, ...(within && rangeQuery(range)), cursor, brief: true } }, signal })),
    {
      subject: [app],
      variant: [filters, cursor, within],
    },
  );
  const csvQuery = { ...filters, ...(within && rangeQuery(range.value)), limit: CSV_PAGE_ROWS, format: "csv" as const };
  const csvPage = (cursor?: string) => api.GET("/audit", { params: { query: { ...csvQuery, cursor } }, parseAs: "text" });
  const topics = [
    ["", t("All changes")],
    ["rules.", t("Rules")],
    ["rules.drift", t("Changed from outside")],
    ["rules.outside", t("Edited in the config centre")],
    ["tokenserver.", t("Token servers")],
    ["machines.", t("Machines")],
    ["alerts.", t("Alerts")],
    ["silences.", t("Silences")],
  ] as const;
  const topicsOfNoApp = [
    ["receivers.", t("Receivers")],
    ["users.", t("Users")],
    ["tokens.", t("API tokens")],
    ["jobs.", t("Jobs")],
  ] as const;
  return (
    <Page title={t("Audit log")} app={app} ranged={Boolean(within)}>
      <div class="row">
        <Select<string>
          hideLabel
          label={t("Kind of change")}
          value={action}
          choices={app ? topics : [...topics, ...topicsOfNoApp]}
          onChange={(chosen) => setParams({ action: chosen, cursor: undefined })}
        />
        <Filter label={t("Who: a whole name")} param="actor" />
        <Check
          label={t("Only in a time range")}
          checked={Boolean(within)}
          onChange={(on) => setParams({ within: on ? "range" : undefined, cursor: undefined })}
        />
        <span class="grow" />
        <CsvButton file="audit.csv" loadPage={csvPage} />
      </div>
      <Loaded of={log}>
        {({ entries, next }) => (
          <>
            <Entries entries={entries} withApp={!app} />
            <Pager next={next} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
