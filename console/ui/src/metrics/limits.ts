import { useRef } from "preact/hooks";
import { api, body, type Schemas } from "../api/client";
import { useRanged } from "../api/remote";
import { type Grid, midpoints, type Values } from "../chart/points";
import { type Kind, limitOf, limitRule, loggedName, type Rule } from "../rules/rule";
import { t } from "../text/translate";
import { serverNow } from "../view/clock";
import { secondOf } from "../view/location";

/** A version of the rules, in force from its time until the next version's. */
interface RulePeriod {
  from: number;
  rules: Rule[];
  canary?: Schemas["RuleCanary"];
}

/** The coordinator keeps this many versions, so loading them does not query the store. */
const MAX_VERSIONS = 20;
/** Nobody knows when the rules found on a machine were set, so charts assume that it was this long before. */
const ASSUMED_SECONDS = 86400;

/** The app's rules over the range in view, the newest first. */
export function useRulePeriods(app: string, kind: Kind | undefined): RulePeriod[] {
  const cache = useRef(new Map<string, RulePeriod>()).current;
  const { data } = useRanged(
    async (range, signal) => {
      if (!kind) return [];
      const cached = async (version: number, load: () => Promise<RulePeriod>) => {
        const period = cache.get(`${kind} ${version}`) ?? (await load());
        cache.set(`${kind} ${version}`, period);
        return period;
      };
      const observed = async () => {
        const { kinds } = await body(api.GET("/rules/observed", { params: { query: { app, kind } }, signal }));
        return { from: serverNow() - ASSUMED_SECONDS, rules: kinds[0]?.lists[0]?.rules ?? [] };
      };
      const stored = async (version: number) => {
        const { time, rules, canary } = await body(api.GET("/rules/version", { params: { query: { app, kind, version } }, signal }));
        return { from: secondOf(time) - (version === 1 ? ASSUMED_SECONDS : 0), rules, canary };
      };
      const { versions } = await body(api.GET("/rules/history", { params: { query: { app, kind, limit: MAX_VERSIONS } }, signal }));
      if (versions.length === 0) return [await cached(0, observed)];
      const needed = versions.filter((_, i) => i === 0 || secondOf(versions[i - 1]?.time ?? "") > range.from);
      return Promise.all(needed.map(({ version }) => cached(version, () => stored(version))));
    },
    { subject: [app, kind], every: 15, name: t("the limit's line") },
  );
  return data ?? [];
}

/** The calls a second that one machine may pass, at each point. For all machines it is the highest, which differs during a canary. */
export function limitsOver(grid: Grid, periods: RulePeriod[], resource: string, machine: string): Values {
  const limits = periods.map(({ rules, canary }) => {
    const lists = !canary
      ? [rules]
      : !machine
        ? [rules, canary.others.rules]
        : [canary.machines.includes(machine) ? rules : canary.others.rules];
    const highest = Math.max(...lists.map((list) => limitOf(limitRule(list, resource, loggedName))));
    return Number.isFinite(highest) ? highest : null;
  });
  return midpoints(grid).map((time) => limits[periods.findIndex((period) => period.from <= time)] ?? null);
}
