import { labelFor, t } from "../text/translate";
import { requestParts, withDefaults } from "./forms";
import { isRule, type Kind, listIn, type Rule, valueAt } from "./rule";

export function kindText(kind: string): string {
  return labelFor(kind, {
    flow: t("Flow"),
    degrade: t("Circuit breaker"),
    "param-flow": t("Hot parameter"),
    system: t("System"),
    authority: t("Authority"),
    "gateway-flow": t("Gateway flow"),
    "gateway-api": t("API groups"),
  });
}

export const subjectOf = (rule: Rule) => String(rule.resource ?? rule.apiName ?? t("All inbound calls"));

type Clauses = (string | false)[];

const share = (ratio: unknown) => `${Number((Number(ratio) * 100).toPrecision(12))}%`;

function rate(rule: Rule, interval: unknown = 1): Clauses {
  const [n, seconds] = [Number(rule.count), Number(interval)];
  const scope =
    rule.clusterMode !== true
      ? t("on each machine")
      : valueAt(rule, "clusterConfig.thresholdType") === 1
        ? t("across the app")
        : t("a machine, pooled across the app");
  if (rule.grade === 0) return [t("{n} at once {scope}", { n, scope })];
  return [
    seconds === 1
      ? t("{n} {n|call|calls} a second {scope}", { n, scope })
      : t("{n} {n|call|calls} in {seconds} s {scope}", { n, seconds, scope }),
  ];
}

function excess(rule: Rule, wait: unknown, burst?: unknown): Clauses {
  const behaviour = rule.grade === 0 ? 0 : Number(rule.controlBehavior);
  return [
    behaviour % 2 === 1 && t("reached after {n} s of warming up", { n: Number(rule.warmUpPeriodSec) }),
    behaviour >= 2 && t("more queue for up to {n} ms", { n: Number(wait) }),
    behaviour === 0 && rule.grade !== 0 && Boolean(burst) && t("{n} more in a burst", { n: Number(burst) }),
  ];
}

function degrade(rule: Rule): Clauses {
  const trip = [
    t("over {share} of calls take over {n} ms", { n: Number(rule.count), share: share(rule.slowRatioThreshold) }),
    t("over {share} of calls fail", { share: share(rule.count) }),
    t("over {n} calls fail", { n: Number(rule.count) }),
  ][Number(rule.grade)];
  return [
    t("Rejects for {n} s when {trip}", { n: Number(rule.timeWindow), trip: trip ?? "" }),
    t("of at least {calls} in {n} ms", { n: Number(rule.statIntervalMs), calls: Number(rule.minRequestAmount) }),
  ];
}

function system(rule: Rule): Clauses {
  const set = (name: string, text: (n: number) => string) => Number(rule[name]) >= 0 && text(Number(rule[name]));
  return [
    set("qps", (n) => t("at most {n} calls a second", { n })),
    set("maxThread", (n) => t("at most {n} at once", { n })),
    set("avgRt", (n) => t("mean response time up to {n} ms", { n })),
    set("highestCpuUsage", (n) => t("CPU up to {share}", { share: share(n) })),
    set("highestSystemLoad", (n) => t("load up to {n}", { n })),
  ];
}

function requestPart({ paramItem: item }: Rule): Clauses {
  if (!isRule(item)) return [];
  const part = [requestParts()[Number(item.parseStrategy)], Number(item.parseStrategy) >= 2 && item.fieldName].filter(Boolean).join(" ");
  return [t("by {part}", { part }), Boolean(item.pattern) && t("matching {pattern}", { pattern: String(item.pattern) })];
}

const CLAUSES: Record<Kind, (rule: Rule) => Clauses> = {
  flow: (rule) => [
    ...rate(rule),
    ...excess(rule, rule.maxQueueingTimeMs),
    rule.limitApp !== "default" && t("for the caller {name}", { name: String(rule.limitApp) }),
    rule.strategy === 1 && t("counting the calls of {name}", { name: String(rule.refResource) }),
    rule.strategy === 2 && t("coming in by {name}", { name: String(rule.refResource) }),
  ],
  degrade,
  system,
  authority: ({ strategy, limitApp }) => {
    const names = String(limitApp).replaceAll(",", ", ");
    return [strategy === 1 ? t("Rejects {names}", { names }) : t("Admits only {names}", { names })];
  },
  "param-flow": (rule) => [
    ...rate(rule, rule.durationInSec),
    t("for each value of argument {n}", { n: Number(rule.paramIdx) }),
    ...excess(rule, rule.maxQueueingTimeMs, rule.burstCount),
    ...listIn(rule.paramFlowItemList).map((item) => t("{n} for {value}", { n: Number(item.count), value: String(item.object) })),
  ],
  "gateway-flow": (rule) => [
    ...rate(rule, rule.intervalSec),
    rule.resourceMode === 1 && t("for the API group"),
    ...requestPart(rule),
    ...excess(rule, rule.maxQueueingTimeoutMs, rule.burst),
  ],
  "gateway-api": (rule) => listIn(rule.predicateItems).map((item) => `${item.matchStrategy === 2 ? "~ " : ""}${item.pattern}`),
};

/** What a rule does, in one sentence. */
export function describeRule(kind: Kind, rule: Rule): string {
  const clauses = [...CLAUSES[kind](withDefaults(kind, rule)), rule.regex === true && t("for every name that matches")];
  return clauses.filter(Boolean).join(t(", "));
}
