import { Message } from "../components/Message";
import { Notice } from "../components/Notice";
import { labelFor, t } from "../text/translate";
import { type Alert, defaultLengths, isDefaultName, isOfTraffic, watchTexts } from "./alert";
import { listed } from "./incident";

/** All that an alert says, apart from its name. `receivers` are by default those that it names. */
export function AlertSummary({ of, receivers = of.receivers }: { of: Alert; receivers?: string[] | null }) {
  const lengths = defaultLengths(of);
  const nobody = isDefaultName(of.name) ? t("To the receivers of the default alerts") : t("To no receiver");
  return (
    <div>
      {of.when && <code>{of.when}</code>}
      <p class="muted">
        {listed([
          labelFor(of.watch ?? "resources", watchTexts()),
          isOfTraffic(of) && t("over {time}", { time: of.over ?? lengths.over }),
          of.watch === "expiry" && t("{time} before", { time: of.before ?? lengths.before }),
          of.for && t("for {time}", { time: of.for }),
          of.hold && t("recovers after {time}", { time: of.hold }),
          of.noDataAfter && t("no data after {time}", { time: of.noDataAfter }),
        ])}
        {" · "}
        {of.severity === "warning" ? t("Warning") : t("Critical")}
        {" · "}
        {receivers?.length ? t("To {names}", { names: listed(receivers) }) : nobody}
        {of.disabled && ` · ${t("Disabled")}`}
      </p>
    </div>
  );
}

export function Warnings({ title, of }: { title?: string; of: string[] }) {
  if (of.length === 0) return null;
  return (
    <Notice tone="warn" title={title}>
      {of.map((warning) => (
        <p>
          <Message of={warning} />
        </p>
      ))}
    </Notice>
  );
}
