import type { Schemas } from "../api/client";
import { isPlainLimit, type Kind, limitOf, loggedName, type Rule, valueAt } from "../rules/rule";

type Suggested = Pick<Schemas["Suggestion"], "resource" | "count" | "shared">;

/** What the rule editor is opened with. Without a rule, it adds one. */
export interface Draft {
  kind: Kind;
  rule?: Rule;
  count: number;
}

const LIMITING: Kind[] = ["flow", "gateway-flow"];

const isShared = (rule: Rule) => rule.clusterMode === true && valueAt(rule, "clusterConfig.thresholdType") === 1;

/** Puts a suggestion into the strictest rule that limits its resource, in that rule's own unit. */
export function draftOf(suggested: Suggested, lists: { kind: string; rules: Rule[] }[], byDefault: Kind): Draft {
  const { resource, count, shared = false } = suggested;
  const limits = (rule: Rule) =>
    loggedName(rule.resource) === loggedName(resource) && isShared(rule) === shared && isPlainLimit({ ...rule, clusterMode: false });
  const [strictest] = LIMITING.flatMap((kind) =>
    (lists.find((list) => list.kind === kind)?.rules ?? []).filter(limits).map((rule) => ({ kind, rule })),
  ).sort((a, b) => limitOf(a.rule) - limitOf(b.rule));
  if (!strictest) return { kind: byDefault, count };
  return { ...strictest, count: count * Number(strictest.rule.intervalSec ?? 1) };
}
