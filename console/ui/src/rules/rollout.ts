// What a version says about its canary and its expiries.
import type { Schemas } from "../api/client";
import { secondOf } from "../view/location";
import type { Rollout } from "./attempt";
import { subjectOf } from "./describe";
import type { Wanted } from "./requests";
import { same } from "./rule";

type List = Schemas["RuleList"];

function statesOf({ rules, reverts }: List): Map<number, unknown[]> {
  const states = new Map<number, unknown[]>(rules.map((rule) => [Number(rule.id), [rule]]));
  for (const revert of reverts ?? []) states.set(revert.id, [states.get(revert.id)?.[0], revert]);
  return states;
}

/** The ids of the rules in which the canary differs from the other machines. */
export function onTrial(wanted: Wanted): number[] {
  if (!wanted.canary) return [];
  const [canary, others] = [statesOf(wanted), statesOf(wanted.canary.others)];
  return [...new Set([...canary.keys(), ...others.keys()])].filter((id) => !same(canary.get(id), others.get(id)));
}

/** What a change of some rules does unless the user chooses otherwise: they keep their expiry, and stay in or out of the canary. */
export function rolloutFor(wanted: Wanted, ids: number[]): Rollout {
  const changed = new Set(ids);
  return {
    expiry: wanted.reverts?.some(({ id }) => changed.has(id)) ? "stays" : 0,
    canary: (onTrial(wanted).some((id) => changed.has(id)) && wanted.canary?.percent) || 0,
  };
}

/** Rules that go back together. */
export interface Expiry {
  at: string;
  ids: number[];
  subjects: string[];
}

/** The expiries of a version, the earliest first. Those of the canary are apart, since they are changed there. */
export function expiriesOf(wanted: Wanted): Expiry[] {
  const [trial, rules] = [new Set(onTrial(wanted)), new Map(wanted.rules.map((rule) => [rule.id, rule]))];
  const together = Map.groupBy(wanted.reverts ?? [], ({ id, at }) => `${at} ${trial.has(id)}`);
  return [...together.values()]
    .map((reverts) => ({
      at: reverts[0]?.at ?? "",
      ids: reverts.map(({ id }) => id),
      subjects: reverts.map(({ id, to }) => subjectOf(rules.get(id) ?? to ?? {})),
    }))
    .sort((a, b) => secondOf(a.at) - secondOf(b.at));
}
