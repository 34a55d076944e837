// The words for what a change does.
import { stringify } from "lossless-json";
import type { Schemas } from "../api/client";
import type { MachineNames } from "../chart/coverage";
import { shortTime } from "../text/format";
import { labelFor, t } from "../text/translate";
import { describeRule } from "./describe";
import type { Kind } from "./rule";

const MAX_NAMES = 3;

/** Names the first few, and counts the rest. */
export function someOf(names: string[], count = names.length): string {
  const first = names.slice(0, MAX_NAMES);
  return first.join(", ") + (count > first.length ? ` +${count - first.length}` : "");
}

export const someNames = (machines: string[], nameOf: MachineNames = String) => someOf(machines.map(nameOf).sort());

export function groupText({ name, machines }: Schemas["RuleGroup"], nameOf?: MachineNames): string {
  const names = someNames(machines ?? [], nameOf);
  return labelFor(name, {
    all: t("All machines"),
    canary: t("The canary: {names}", { names }),
    joining: t("Joining the canary: {names}", { names }),
    leaving: t("Leaving the canary: {names}", { names }),
    others: t("All other machines"),
    holding: names,
    unread: t("Not answering: {names}", { names }),
  });
}

/** What becomes of a rule's expiry, if it has or had one. */
export function expiryText(kind: Kind, { expiryBefore: was, expiryAfter: is }: Partial<Schemas["RuleEffect"]>): string | undefined {
  if (!is) return was && t("Permanent: the expiry at {time} ends.", { time: shortTime(was.at) });
  const values = { time: shortTime(is.at), later: is.to ? describeRule(kind, is.to) : t("no rule") };
  if (!was) return t("Until {time}. Then: {later}", values);
  if (was.at === is.at) return t("The expiry stays, at {time}. Then: {later}", values);
  return t("Until {time}, in place of {old}. Then: {later}", { ...values, old: shortTime(was.at) });
}

/** A conflict as rows of a name and three values: before, theirs and yours. It has the fields in which those differ. */
export function clashRows(kind: Kind, { base, theirs, yours }: Schemas["RuleClash"]): string[][] {
  const sides = [base, theirs, yours];
  const fields = Object.keys({ ...base, ...theirs, ...yours })
    .filter((name) => name !== "id" && new Set(sides.flatMap((rule) => (rule ? [stringify(rule[name])] : []))).size > 1)
    .map((name) => [name, ...sides.map((rule) => stringify(rule?.[name]) ?? "–")]);
  return [[t("What it does"), ...sides.map((rule) => (rule ? describeRule(kind, rule) : t("no rule")))], ...fields];
}
