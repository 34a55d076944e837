// What an alert's form starts from, and what it sends.
import type { Schemas } from "../api/client";
import { quoted } from "../metrics/completion";
import { t } from "../text/translate";

export type Alert = Schemas["Alert"];
export type Watch = NonNullable<Alert["watch"]>;

export const ALERT_MEASURES = ["week_ratio", "last_week_qps", "limit_ratio"];

export const isOfTraffic = ({ watch = "resources" }: Partial<Alert>) => watch === "resources" || watch === "app";

/** An alert with such a name is a default one, or replaces it. */
export const isDefaultName = (name: string) => /^default-(blocks|failures|collection|rules)$/.test(name);

export const watchTexts = (): Record<Watch, string> => ({
  resources: t("Each resource"),
  app: t("Each app's total"),
  collection: t("Machines that are not collected"),
  rules: t("Rules that are not in force"),
  expiry: t("Temporary rules that end soon"),
});

// The least counts keep a handful of calls from firing an alert on a share or a mean.
const TEMPLATES = {
  blocks: { when: "block > 0", over: "10s" },
  failures: { when: "exception >= 10 and exception_ratio >= 5%", over: "1m" },
  slow: { when: "rt > 500ms and success >= 10", over: "1m" },
  fell: { watch: "app", when: "week_ratio < 50% and last_week_qps >= 1", over: "10m" },
  rose: { watch: "app", when: "week_ratio > 200% and qps >= 1", over: "10m" },
  "near-limit": { when: "limit_ratio > 80%", over: "1m", severity: "warning" },
  "not-collected": { watch: "collection", severity: "warning" },
  "rules-not-in-force": { watch: "rules" },
  "rule-ending": { watch: "expiry", severity: "warning" },
} satisfies Record<string, Partial<Alert>>;

export type Template = keyof typeof TEMPLATES;

export const templateTexts = (): Record<Template, string> => ({
  blocks: t("Calls are blocked"),
  failures: t("Calls fail"),
  slow: t("Calls are slow"),
  fell: t("Traffic fell against last week"),
  rose: t("Traffic rose against last week"),
  "near-limit": t("A resource is near its limit"),
  "not-collected": t("A machine is not collected"),
  "rules-not-in-force": t("Rules are not in force"),
  "rule-ending": t("A temporary rule is ending"),
});

/** An empty name stands for all. */
export interface Scope {
  app: string;
  resource: string;
}

/** Leaves room for the template and a number, within the 100 characters of a name. */
const MAX_STEM = 72;

function freeName(parts: string[], template: Template, taken: string[]): string {
  const stem = [...(parts.join(" ").match(/[\p{L}\p{N}_]+/gu) ?? []).join("-")].slice(0, MAX_STEM).join("");
  const wanted = stem ? `${stem}-${template}` : template;
  let name = wanted;
  for (let n = 2; taken.includes(name) || isDefaultName(name); n++) name = `${wanted}-${n}`;
  return name;
}

export function fromTemplate(template: Template, scope: Scope, taken: string[]): Alert {
  const alert: Partial<Alert> = TEMPLATES[template];
  const resource = isOfTraffic(alert) ? scope.resource : "";
  return {
    ...alert,
    name: freeName([scope.app, resource], template, taken),
    watch: resource ? undefined : alert.watch,
    when: [scope.app && `app = ${quoted(scope.app)}`, resource && `resource = ${quoted(resource)}`, alert.when]
      .filter(Boolean)
      .join(" and "),
  };
}

/** The draft without what is empty, and without the fields that its watch does not take. */
export function toSave(draft: Alert): Alert {
  const given = (text?: string) => text?.trim() || undefined;
  return {
    ...draft,
    name: draft.name.trim(),
    when: given(draft.when),
    over: isOfTraffic(draft) ? given(draft.over) : undefined,
    before: draft.watch === "expiry" ? given(draft.before) : undefined,
    for: given(draft.for),
    hold: given(draft.hold),
    noDataAfter: given(draft.noDataAfter),
    receivers: draft.receivers?.length ? draft.receivers : undefined,
    disabled: draft.disabled || undefined,
  };
}

/** The lengths of time that the node takes where an alert gives none. */
export const defaultLengths = ({ watch }: Alert) => ({
  over: "1m",
  before: "10m",
  for: watch === "collection" || watch === "rules" ? "2m" : "0s",
  hold: watch === "expiry" ? "0s" : "30s",
  noDataAfter: "5m",
});
