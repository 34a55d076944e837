// Requests whose responses contain rules. They are parsed without rounding any number.
import { api, exactBody, type Schemas } from "../api/client";
import type { Kind, RuleSet } from "./rule";

export type Wanted = Schemas["RuleWanted"];
export type Outcome = Schemas["RuleOutcome"];
/** The fields of a change other than its rules. */
export type ChangeOptions = Omit<Schemas["RuleRollback"], "to">;

export const asText = <Query>(query: Query, signal?: AbortSignal) => ({ params: { query }, signal, parseAs: "text" as const });

export const loadRules = (query: { app: string; kind?: Kind }, signal?: AbortSignal) =>
  exactBody<Schemas["Rules"]>(api.GET("/rules", asText(query, signal)));

export const loadVersion = (query: RuleSet & { version: number; against?: number }, signal?: AbortSignal) =>
  exactBody<Schemas["RuleComparison"]>(api.GET("/rules/version", asText(query, signal)));

export const saveRules = (ruleSet: RuleSet, body: Schemas["RuleEdit"]) =>
  exactBody<Outcome>(api.PUT("/rules", { ...asText(ruleSet), body }));

export const rollBack = (ruleSet: RuleSet, body: Schemas["RuleRollback"]) =>
  exactBody<Outcome>(api.POST("/rules/rollback", { ...asText(ruleSet), body }));

export type Step = "promote" | "abort" | "keep" | "republish" | "push" | "unbind";

export const takeStep = (ruleSet: RuleSet, step: Step, { ifVersion, reason, shared, dryRun }: Schemas["RuleStep"]) =>
  exactBody<Outcome>(api.POST(`/rules/${step}`, { ...asText(ruleSet), body: { ifVersion, reason, shared, dryRun } }));

export const bindRules = (ruleSet: RuleSet, body: Schemas["RuleBinding"]) =>
  exactBody<Outcome>(api.PUT("/rules/source", { ...asText(ruleSet), body }));

export const loadObserved = async (query: { app: string; kind?: Kind }, signal?: AbortSignal) =>
  (await exactBody<Schemas["RuleObservation"]>(api.GET("/rules/observed", asText(query, signal)))).kinds;

export const sendAdoption = (app: string, action: "adopt" | "release", body: Schemas["RuleAdoption"], signal?: AbortSignal) =>
  exactBody<Schemas["RuleMade"]>(api.POST(`/rules/${action}`, { ...asText({ app }, signal), body }));
