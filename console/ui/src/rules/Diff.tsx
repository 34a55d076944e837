import { stringify } from "lossless-json";
import type { Schemas } from "../api/client";
import { Notice } from "../components/Notice";
import { t } from "../text/translate";
import { describeRule, subjectOf } from "./describe";
import { expiryText } from "./effects";
import type { Kind, Rule } from "./rule";

type Effect = Partial<Schemas["RuleEffect"]>;

function Change({ kind, change, unknownBefore }: { kind: Kind; change: Effect; unknownBefore?: boolean }) {
  const { before, after, fields, subject } = change;
  const [was, is] = [before, after].map((rule) => rule && describeRule(kind, rule));
  const subjects = new Set([before, after].flatMap((rule) => (rule ? [subjectOf(rule)] : [])));
  const onlyExpiry = Boolean(before) === Boolean(after) && !fields?.length;
  const expiry = expiryText(kind, change);
  return (
    <li>
      <b>{[...subjects].join(" → ") || subject}</b>{" "}
      <span class="muted">
        {onlyExpiry ? (is ?? t("no rule")) : !before ? !unknownBefore && t("added") : !after ? t("removed") : t("changed")}
      </span>
      {!onlyExpiry && before && <del>{was}</del>}
      {!onlyExpiry && after && <ins>{is}</ins>}
      {fields?.map((name) => (
        <code>{`${name}: ${stringify(before?.[name]) ?? "–"} → ${stringify(after?.[name]) ?? "–"}`}</code>
      ))}
      {expiry && <Notice tone={change.expiryAfter ? "info" : "warn"}>{expiry}</Notice>}
    </li>
  );
}

const MAX_CHANGES = 200;

/** With `unknownBefore`, a rule that has no before may have replaced one, so it is not called added. */
export function Diff({ kind, changes, unknownBefore }: { kind: Kind; changes: Effect[]; unknownBefore?: boolean }) {
  if (changes.length === 0) return <p class="muted">{t("No rule differs.")}</p>;
  return (
    <ul class="diff">
      {changes.slice(0, MAX_CHANGES).map((change) => (
        <Change kind={kind} change={change} unknownBefore={unknownBefore} />
      ))}
      {changes.length > MAX_CHANGES && <li>{t("and {n} more", { n: changes.length - MAX_CHANGES })}</li>}
    </ul>
  );
}

/** The rules that a machine lacks, and the extra ones that it has. */
export function Difference({ kind, of: { missing, extra } }: { kind: Kind; of: Schemas["RuleDifference"] }) {
  const lines = (rules: Rule[] | null | undefined, Tag: "del" | "ins", word: string) =>
    rules?.slice(0, MAX_CHANGES).map((rule) => (
      <li>
        <b>{subjectOf(rule)}</b> <span class="muted">{word}</span>
        <Tag>{describeRule(kind, rule)}</Tag>
      </li>
    ));
  return (
    <ul class="diff">
      {lines(missing, "del", t("lacking"))}
      {lines(extra, "ins", t("extra"))}
    </ul>
  );
}
