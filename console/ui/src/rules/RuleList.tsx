import type { ComponentChildren } from "preact";
import { contains } from "../components/Filter";
import { Empty } from "../components/Notice";
import { Table } from "../components/Table";
import { t } from "../text/translate";
import { href, params } from "../view/location";
import { describeRule, subjectOf } from "./describe";
import type { Rule, RuleSet } from "./rule";

interface ListProps {
  ruleSet: RuleSet;
  rules: Rule[];
  /** Shown after a rule's description. */
  remark?: (rule: Rule) => ComponentChildren;
  actions?: ((rule: Rule) => ComponentChildren) | false;
}

export function RuleList({ ruleSet: { app, kind }, rules, remark, actions }: ListProps) {
  const rows = rules.map((rule, index) => ({ rule, index })).filter(({ rule }) => contains(subjectOf(rule), params.value.q));
  if (rules.length === 0) return <Empty title={t("No rules of this kind, so it rejects nothing.")} />;
  if (rows.length === 0) return <Empty title={t("Nothing matches. Try a shorter text.")} />;
  const subject = (rule: Rule) =>
    kind === "system" || rule.regex ? (
      subjectOf(rule)
    ) : (
      <a href={href("resource", { app, resource: subjectOf(rule) })}>{subjectOf(rule)}</a>
    );
  const effect = (rule: Rule) => (
    <>
      {describeRule(kind, rule)} {remark?.(rule)}
    </>
  );
  return (
    <Table
      name={t("Rules")}
      rows={rows}
      rowKey={(row) => row.index}
      columns={[
        {
          title: t("Resource"),
          cell: ({ rule }) => subject(rule),
          sort: { name: "name", by: ({ rule }) => subjectOf(rule) },
          className: "name",
        },
        { title: t("What it does"), cell: ({ rule }) => effect(rule), className: "prose" },
        actions ? { title: t("Actions"), cell: ({ rule }) => actions(rule), className: "actions" } : false,
      ]}
    />
  );
}
