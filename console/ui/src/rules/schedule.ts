import type { Schemas } from "../api/client";
import { savePlan } from "../plans/requests";
import { iso } from "../view/location";
import type { Answer } from "./attempt";
import { saveRules } from "./requests";
import type { RuleSet } from "./rule";

/** Sends a change of one list as a plan that starts at a Unix second. */
export async function schedule(ruleSet: RuleSet, change: Schemas["RuleEdit"], at: number): Promise<Answer> {
  const { ifVersion, expiresIn, expiry, canaryPercent, judge, reason, shared, dryRun } = change;
  // A plan has no baseVersion, so a list that was made from an older version would take back what others have saved since.
  const merged = change.baseVersion ? await saveRules(ruleSet, { ...change, judge: undefined, dryRun: true }) : undefined;
  if (merged?.conflicts?.length) return merged;
  const parts = [{ ...ruleSet, rules: (merged ?? change).rules, ifVersion }];
  const plan = await savePlan({ at: iso(at), expiresIn, expiry, canaryPercent, judge, reason, shared, dryRun, parts });
  const { groups, warnings, reaches, remarks } = plan.parts[0] ?? {};
  return { plan: plan.name, changed: !plan.repeated, repeated: plan.repeated, groups: groups ?? [], warnings, reaches, remarks };
}
