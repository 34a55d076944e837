// The form fields for each kind of rule. The server validates the values by Sentinel's rules.
import type { Choices } from "../components/fields";
import { t } from "../text/translate";
import { type Kind, type Rule, valueAt } from "./rule";

interface Common {
  path: string;
  label: string;
  hint?: string;
}

export type Field = Common &
  (
    | { type: "text"; optional?: boolean; normalize?: (text: string) => string }
    /** The user's number is `scale` times the rule's. An empty box means `unset`, if there is one. */
    | { type: "number"; unit?: string; integer?: boolean; min?: number; max?: number; scale?: number; unset?: number }
    | { type: "choice"; choices: Choices<number | string> }
    /** Ticking it sets `on`, and clearing it removes the field; without `on` it is true or false. */
    | { type: "check"; on?: Rule }
    | { type: "list"; fields: Field[]; item: Rule; add: string }
  );

type Fields = (Field | false)[];
type NumberOptions = Partial<Extract<Field, { type: "number" }>>;

const text = (path: string, label: string, hint?: string): Field => ({ type: "text", path, label, hint });
const number = (path: string, label: string, unit?: string, options?: NumberOptions): Field => ({
  type: "number",
  path,
  label,
  unit,
  min: 0,
  ...options,
});
const integer = (path: string, label: string, unit?: string, options?: NumberOptions) =>
  number(path, label, unit, { integer: true, ...options });
/** The choices are numbered from 0, and one that is false is skipped. */
const choice = (path: string, label: string, labels: (string | false)[]): Field => ({
  type: "choice",
  path,
  label,
  choices: labels.flatMap((name, i) => (name ? [[i, name] as const] : [])),
});

const resource = () => text("resource", t("Resource"));
const seconds = () => t("seconds");
const calls = () => t("calls");
const grade = () => choice("grade", t("Limit by"), [t("Concurrent calls"), t("Rate of calls (QPS)")]);
const effect = (warmUp: boolean) =>
  choice("controlBehavior", t("Past the limit"), [
    t("Reject at once"),
    warmUp && t("Reject, after warming up"),
    t("Queue at an even pace"),
    warmUp && t("Queue, after warming up"),
  ]);
const wait = (path: string) => integer(path, t("Longest wait"), "ms");

function limit(rule: Rule, perSecond: boolean): Field {
  const shared = rule.clusterMode === true && valueAt(rule, "clusterConfig.thresholdType") === 1;
  const unit = rule.grade === 0 ? t("at once") : perSecond ? t("calls a second") : calls();
  return shared ? number("count", t("Limit for the whole app"), unit) : number("count", t("Limit per machine"), unit);
}

const cluster = (rule: Rule): Fields => [
  { type: "check", path: "clusterMode", label: t("Count across machines, by a token server") },
  ...(rule.clusterMode === true
    ? [
        choice("clusterConfig.thresholdType", t("The limit is"), [t("Times the number of machines"), t("The total")]),
        integer("clusterConfig.flowId", t("Flow id"), undefined, { min: 1, hint: t("Unique on the token server.") }),
        { type: "check", path: "clusterConfig.fallbackToLocalWhenFail", label: t("Without the server, count on each machine") } as const,
      ]
    : []),
];

const flow = (rule: Rule): Fields => {
  const behaviour = rule.grade === 0 ? 0 : Number(rule.controlBehavior);
  return [
    resource(),
    grade(),
    limit(rule, true),
    rule.grade !== 0 && effect(true),
    behaviour % 2 === 1 && integer("warmUpPeriodSec", t("Warm up for"), seconds(), { min: 1 }),
    behaviour >= 2 && wait("maxQueueingTimeMs"),
    text("limitApp", t("Calls from"), t("A caller's name; default for all, other for the rest.")),
    choice("strategy", t("Count the calls"), [t("Of this resource"), t("Of a related resource"), t("That came in by one entrance")]),
    Boolean(rule.strategy) && text("refResource", rule.strategy === 1 ? t("Related resource") : t("Entrance")),
    { type: "check", path: "regex", label: t("The name is a regular expression") },
    ...cluster(rule),
  ];
};

const degrade = (rule: Rule): Fields => [
  resource(),
  choice("grade", t("Trip on"), [t("Share of slow calls"), t("Share of errors"), t("Number of errors")]),
  rule.grade === 0 && number("count", t("A call is slow past"), "ms"),
  rule.grade === 2
    ? number("count", t("Trip past"), t("errors"))
    : number(rule.grade === 0 ? "slowRatioThreshold" : "count", t("Trip past"), "%", { scale: 100, max: 100 }),
  integer("statIntervalMs", t("Counted over"), "ms", { min: 1 }),
  integer("minRequestAmount", t("Only with at least"), calls(), { min: 1 }),
  integer("timeWindow", t("Then reject for"), seconds(), { min: 1 }),
];

const system = (): Fields => [
  number("qps", t("Inbound calls"), t("calls a second"), { unset: -1, hint: t("Fill in one or more. Each is for one machine.") }),
  integer("maxThread", t("Concurrent calls"), t("at once"), { unset: -1 }),
  integer("avgRt", t("Mean response time"), "ms", { unset: -1 }),
  number("highestCpuUsage", t("CPU usage"), "%", { unset: -1, scale: 100, max: 100 }),
  number("highestSystemLoad", t("Load average"), undefined, { unset: -1 }),
];

const authority = (): Fields => [
  resource(),
  choice("strategy", t("Let in"), [t("Only these callers"), t("All but these callers")]),
  {
    type: "text",
    path: "limitApp",
    label: t("Callers"),
    hint: t("Names, with commas between."),
    // Sentinel takes a space as part of a name.
    normalize: (names) => names.replace(/\s*[,，]\s*/g, ","),
  },
];

/** The fields of a rate that is counted over an interval. */
const rateFields = (rule: Rule, interval: string, burst: string, longestWait: string): Fields =>
  rule.grade === 0
    ? []
    : [
        integer(interval, t("In every"), seconds(), { min: 1 }),
        effect(false),
        rule.controlBehavior === 2 ? wait(longestWait) : integer(burst, t("Extra in a burst"), calls()),
      ];

const JAVA_TYPES = ["java.lang.String", "int", "long", "double", "float", "char", "byte", "short", "boolean"];

const paramFlow = (rule: Rule): Fields => [
  resource(),
  integer("paramIdx", t("Argument"), undefined, { min: undefined, hint: t("0 is the first. Each of its values is limited apart.") }),
  grade(),
  limit(rule, false),
  ...rateFields(rule, "durationInSec", "burstCount", "maxQueueingTimeMs"),
  {
    type: "list",
    path: "paramFlowItemList",
    label: t("Values with their own limit"),
    add: t("Add a value"),
    item: { object: "", classType: JAVA_TYPES[0] },
    fields: [
      text("object", t("Value")),
      { type: "choice", path: "classType", label: t("Type"), choices: JAVA_TYPES.map((name) => [name, name.replace("java.lang.", "")]) },
      integer("count", t("Limit")),
    ],
  },
  ...cluster(rule),
];

export const requestParts = () => [t("Client IP"), t("Host"), t("Header"), t("URL parameter"), t("Cookie")];

const gatewayFlow = (rule: Rule): Fields => [
  choice("resourceMode", t("Applies to"), [t("A route"), t("An API group")]),
  text("resource", rule.resourceMode === 1 ? t("API group") : t("Route id")),
  grade(),
  limit(rule, false),
  ...rateFields(rule, "intervalSec", "burst", "maxQueueingTimeoutMs"),
  { type: "check", path: "paramItem", label: t("Count by a part of the request"), on: { parseStrategy: 0, matchStrategy: 0 } },
  ...(rule.paramItem
    ? [
        choice("paramItem.parseStrategy", t("Part"), requestParts()),
        Number(valueAt(rule, "paramItem.parseStrategy")) >= 2 && text("paramItem.fieldName", t("Its name")),
        { type: "text", path: "paramItem.pattern", label: t("Only values that match"), optional: true } as const,
        Boolean(valueAt(rule, "paramItem.pattern")) &&
          choice("paramItem.matchStrategy", t("Match"), [t("Exactly"), false, t("Regular expression"), t("Contains")]),
      ]
    : []),
];

const gatewayApi = (): Fields => [
  text("apiName", t("API group")),
  {
    type: "list",
    path: "predicateItems",
    label: t("Paths"),
    add: t("Add a path"),
    item: { pattern: "", matchStrategy: 0 },
    fields: [
      text("pattern", t("Path")),
      choice("matchStrategy", t("Match"), [t("Exactly"), t("Prefix, as /a/**"), t("Regular expression")]),
    ],
  },
];

const FORMS: Record<Kind, { fields: (rule: Rule) => Fields; defaults: Rule }> = {
  flow: {
    fields: flow,
    defaults: { grade: 1, limitApp: "default", strategy: 0, controlBehavior: 0, warmUpPeriodSec: 10, maxQueueingTimeMs: 500 },
  },
  degrade: { fields: degrade, defaults: { grade: 0, slowRatioThreshold: 1, statIntervalMs: 1000, minRequestAmount: 5 } },
  system: { fields: system, defaults: { qps: -1, maxThread: -1, avgRt: -1, highestCpuUsage: -1, highestSystemLoad: -1 } },
  authority: { fields: authority, defaults: { strategy: 0 } },
  "param-flow": { fields: paramFlow, defaults: { grade: 1, durationInSec: 1, controlBehavior: 0, burstCount: 0, maxQueueingTimeMs: 0 } },
  "gateway-flow": {
    fields: gatewayFlow,
    defaults: { resourceMode: 0, grade: 1, intervalSec: 1, controlBehavior: 0, burst: 0, maxQueueingTimeoutMs: 500 },
  },
  "gateway-api": { fields: gatewayApi, defaults: {} },
};

/** The rule with Sentinel's defaults for the fields that it lacks. */
export function withDefaults(kind: Kind, rule: Rule): Rule {
  const clusterConfig = rule.clusterMode === true && {
    thresholdType: 0,
    fallbackToLocalWhenFail: kind === "flow",
    ...(rule.clusterConfig as Rule | undefined),
  };
  return { ...FORMS[kind].defaults, ...rule, ...(clusterConfig && { clusterConfig }) };
}

/** The form fields that apply, given the rule's current values. */
export const fieldsOf = (kind: Kind, rule: Rule) => FORMS[kind].fields(withDefaults(kind, rule)).filter((field) => field !== false);

export function newRule(kind: Kind, resource: string): Rule {
  if (kind === "gateway-api") return { predicateItems: [{ pattern: "", matchStrategy: 0 }] };
  return { ...FORMS[kind].defaults, ...(kind !== "system" && { resource }), ...(kind === "param-flow" && { paramIdx: 0 }) };
}
