// The settings of each service, and how a form's draft becomes a receiver.
import type { Schemas } from "../api/client";
import type { Choices } from "../components/fields";
import { t } from "../text/translate";
import { language } from "../view/preferences";

export type Receiver = Schemas["Receiver"];
export type ReceiverEntry = Schemas["ReceiverEntry"];
export type Service = ReceiverEntry["service"];

/** The node shows this in place of a secret, and keeps the secret if it gets this back. */
const KEPT = "(kept)";

export const getsAlerts = ({ service }: { service: Service }) => service !== "heartbeat";

export const serviceTexts = (): Record<Service, string> => ({
  dingtalk: t("DingTalk"),
  wecom: t("WeCom"),
  feishu: t("Feishu or Lark"),
  slack: "Slack",
  teams: "Teams",
  pagerduty: "PagerDuty",
  email: t("E-mail"),
  alertmanager: "Alertmanager",
  webhook: "Webhook",
  heartbeat: t("Heartbeat"),
});

export interface Setting {
  name: string;
  label: string;
  required?: boolean;
  secret?: boolean;
  hint?: string;
  placeholder?: string;
  choices?: Choices<string>;
}

export function settingsOf(service: Service): Setting[] {
  const url = (hint: string): Setting => ({ name: "url", label: "URL", required: true, secret: true, hint });
  const robot = url(t("The robot's webhook. If it demands a keyword, use Muster."));
  const signing = { name: "secret", label: t("Signing secret"), secret: true, hint: t("Only if the robot wants a signature.") };
  const token = { name: "token", label: t("Bearer token"), secret: true, hint: t("Only if the server wants one.") };
  const settings: Record<Service, Setting[]> = {
    dingtalk: [robot, signing],
    wecom: [url(t("The robot's webhook."))],
    feishu: [robot, signing],
    slack: [url(t("That of an incoming webhook."))],
    teams: [url(t("That of a workflow."))],
    pagerduty: [
      { name: "key", label: t("Integration key"), required: true, secret: true, hint: t("That of an Events API v2 integration.") },
      { ...url(t("Only outside the US region.")), required: false },
    ],
    email: [
      { name: "server", label: t("SMTP server"), required: true, placeholder: "smtp.example.com:465" },
      {
        name: "tls",
        label: "TLS",
        choices: [
          ["", t("Implicit on port 465, else STARTTLS")],
          ["implicit", t("Implicit TLS")],
          ["starttls", "STARTTLS"],
          ["none", t("None: clear text")],
        ],
      },
      { name: "from", label: t("Sender"), required: true, placeholder: "muster@example.com" },
      { name: "to", label: t("Recipients"), required: true, hint: t("Addresses, with commas between.") },
      { name: "user", label: t("User name") },
      { name: "password", label: t("Password"), secret: true },
    ],
    alertmanager: [url(t("That of one instance, such as http://alertmanager:9093.")), token],
    webhook: [url(t("It gets a POST in Alertmanager's webhook format.")), token],
    heartbeat: [
      url(t("It gets a POST while alerts are evaluated. Use a watcher that tells you when the calls stop.")),
      { name: "every", label: t("Every"), placeholder: "1m" },
    ],
  };
  return settings[service];
}

export interface Draft {
  name: string;
  service: Service;
  language: Receiver["language"];
  timeZone: string;
  defaults: boolean;
  /** What is typed, by setting. A stored secret is not among them. */
  values: Record<string, string>;
  /** The settings whose stored secret stays unless another is typed. */
  kept: string[];
}

export function draftOf(entry?: ReceiverEntry, service = entry?.service): Draft {
  const chinese = language.get() === "zh-CN";
  const chosen = service ?? (chinese ? "dingtalk" : "slack");
  const stored: [string, string | string[]][] = Object.entries(entry?.settings?.[chosen] ?? {});
  const kept = settingsOf(chosen).flatMap(({ name, secret }) =>
    secret && stored.some(([key, value]) => key === name && value) ? [name] : [],
  );
  return {
    name: entry?.name ?? "",
    service: chosen,
    language: entry ? entry.settings?.language : chinese ? "zh" : undefined,
    timeZone: entry?.settings?.timeZone ?? "",
    defaults: entry?.defaults ?? true,
    values: Object.fromEntries(stored.filter(([name]) => !kept.includes(name)).map(([name, value]) => [name, [value].flat().join(", ")])),
    kept,
  };
}

/** Splits at commas and semicolons, apart from those in a quoted name such as "Lovelace, Ada" <ada@example.com>. */
const addressesIn = (text: string) => (text.match(/(?:"[^"]*"|[^,;，；])+/g) ?? []).map((address) => address.trim()).filter(Boolean);

export function receiverOf(draft: Draft): Receiver {
  const settings = settingsOf(draft.service).map(({ name }) => {
    const typed = draft.values[name] ?? "";
    const value = (name === "password" ? typed : typed.trim()) || (draft.kept.includes(name) ? KEPT : undefined);
    return [name, name === "to" ? addressesIn(typed) : value];
  });
  return {
    name: draft.name.trim(),
    language: draft.language,
    timeZone: draft.timeZone.trim() || undefined,
    defaults: getsAlerts(draft) ? draft.defaults : undefined,
    [draft.service]: Object.fromEntries(settings),
  };
}
