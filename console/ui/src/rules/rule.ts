import { stringify } from "lossless-json";
import type { paths } from "../api/schema";

export type Kind = paths["/rules/history"]["get"]["parameters"]["query"]["kind"];

/** A rule in Sentinel's JSON format. Fields that no form knows are saved unchanged. */
export type Rule = Record<string, unknown>;

/** Names one kind of one app's rules. Most rule routes take it as their query. */
export interface RuleSet {
  app: string;
  kind: Kind;
}

export const KINDS: Kind[] = ["flow", "degrade", "param-flow", "system", "authority", "gateway-flow", "gateway-api"];

export const isRule = (value: unknown): value is Rule => typeof value === "object" && value !== null && !Array.isArray(value);
export const listIn = (value: unknown): Rule[] => (Array.isArray(value) ? value.filter(isRule) : []);

/** Reads a path such as clusterConfig.flowId. */
export const valueAt = (rule: Rule | undefined, path: string) =>
  path.split(".").reduce<unknown>((value, name) => (isRule(value) ? value[name] : undefined), rule);

/** Returns a changed copy. */
export function withValue(rule: Rule, path: string, value: unknown): Rule {
  const [name = "", ...rest] = path.split(".");
  const inner = rule[name];
  return { ...rule, [name]: rest.length > 0 ? withValue(isRule(inner) ? inner : {}, rest.join("."), value) : value };
}

export const same = (a: unknown, b: unknown) => stringify(a) === stringify(b);

/** Puts `mine` in the place of `original`. Without an original it is added, and without `mine` the original is removed. */
export function edited(rules: Rule[], original: Rule | undefined, mine: Rule | undefined): Rule[] {
  const replacement = mine ? [{ ...mine, id: original?.id }] : [];
  return original ? rules.flatMap((rule) => (rule.id === original.id ? replacement : [rule])) : [...rules, ...replacement];
}

/** Whether a flow or gateway rule caps all of one resource's calls a second, on each machine. */
export const isPlainLimit = (rule: Rule) =>
  (rule.grade ?? 1) === 1 &&
  (rule.limitApp ?? "default") === "default" &&
  !(rule.strategy || rule.regex || rule.clusterMode || rule.paramItem);

/** In calls a second. */
export const limitOf = (rule?: Rule) => (rule ? Number(rule.count) / Number(rule.intervalSec ?? 1) : Infinity);

/** A resource's name as the metric log has it. */
export const loggedName = (name: unknown) => String(name).replaceAll("|", "_");

/** The strictest plain limit of a resource. `spell` turns a rule's name into the form in which the resource is given. */
export function limitRule(rules: Rule[], resource: string, spell: (name: unknown) => string = String): Rule | undefined {
  return rules.filter((rule) => spell(rule.resource) === resource && isPlainLimit(rule)).sort((a, b) => limitOf(a) - limitOf(b))[0];
}
