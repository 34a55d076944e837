import type { Schemas } from "../api/client";
import type { MachineNames } from "../chart/coverage";
import { Message } from "../components/Message";
import { Notice } from "../components/Notice";
import { Table } from "../components/Table";
import { t } from "../text/translate";
import { Diff } from "./Diff";
import { kindText } from "./describe";
import { clashRows, groupText, someOf } from "./effects";
import type { Outcome } from "./requests";
import type { Kind } from "./rule";

function Clash({ kind, clash }: { kind: Kind; clash: Schemas["RuleClash"] }) {
  const sides = [t("Before"), t("Theirs"), t("Yours")];
  return (
    <>
      <Notice tone="bad" title={t("Someone else has changed the same rule: {name}", { name: clash.subject })} />
      <Table
        name={t("Conflict")}
        rows={clashRows(kind, clash)}
        rowKey={([name = ""]) => name}
        columns={[t("Field"), ...sides].map((title, i) => ({ title, cell: (row: string[]) => row[i], className: i ? "prose" : "name" }))}
      />
    </>
  );
}

/** Why rules may not act. */
export function Warnings({ of }: { of?: Schemas["RuleWarning"][] | null }) {
  if (!of?.length) return null;
  return (
    <Notice tone="warn" title={t("These rules may not act")}>
      <ul>
        {of.map(({ subject, message }) => (
          <li>
            <b>{subject}</b>: <Message of={message} />
          </li>
        ))}
      </ul>
    </Notice>
  );
}

export function Remarks({ of: remarks }: { of?: string[] | null }) {
  return (
    <>
      {remarks?.map((remark) => (
        <Notice tone="warn">
          <p>
            <Message of={remark} />
          </p>
        </Notice>
      ))}
    </>
  );
}

/** What a change means for the config to which it goes. */
function CentreNotes({ of: { source, reaches, waits, remarks } }: { of: Partial<Outcome> }) {
  const reader = ({ app, kind, ips }: Schemas["RuleReach"]) =>
    [app ?? t("Unknown machines"), kind ? kindText(kind) : someOf(ips ?? [])].join(": ");
  return (
    <>
      {source && <code>{source}</code>}
      {reaches && (
        <Notice tone="warn" title={t("Others read the same config, and get each change too")}>
          <ul>
            {reaches.map((reach) => (
              <li>{reader(reach)}</li>
            ))}
          </ul>
        </Notice>
      )}
      {waits && (
        <Notice tone="warn" title={t("This change will wait for the config centre")}>
          <p>
            <Message of={waits} />
          </p>
        </Notice>
      )}
      <Remarks of={remarks} />
    </>
  );
}

interface PreviewProps {
  kind: Kind;
  /** The answer to a dry run, or the groups of a version that exists. */
  of: Partial<Outcome>;
  nameOf?: MachineNames;
}

/** What a change does to each group of machines. Every confirmation and the history show it. */
export function Preview({ kind, of, nameOf }: PreviewProps) {
  const { groups, diff = [], conflicts, changed, repeated, version, plan = "", latest, warnings } = of;
  if (conflicts?.length) return conflicts.map((clash) => <Clash kind={kind} clash={clash} />);
  if (changed === false && !repeated) return <Notice tone="warn" title={t("This would change nothing, so there is nothing to publish.")} />;
  return (
    <>
      {repeated && (
        <Notice
          tone={latest ? "warn" : "info"}
          title={
            version
              ? t("This is saved already, as version {n}", { n: version })
              : t("This is saved already, as the plan {name}", { name: plan })
          }
        >
          {latest && <p>{t("The rules have been changed since, and are at version {n}.", { n: latest })}</p>}
        </Notice>
      )}
      <CentreNotes of={of} />
      <Warnings of={warnings} />
      {/* A node of an older release sends no groups. */}
      {!groups && <Diff kind={kind} changes={diff} />}
      {groups?.map((group) => (
        <div class="group">
          <h4>{groupText(group, nameOf)}</h4>
          {group.name === "unread" ? <p>{t("Whatever they hold is replaced.")}</p> : <Diff kind={kind} changes={group.changes} />}
        </div>
      ))}
    </>
  );
}
