import { useId, useState } from "preact/hooks";
import { api, body } from "../api/client";
import { useRemote } from "../api/remote";
import { may } from "../api/session";
import { Check, choicesOf, Input, Select } from "../components/fields";
import { ExpressionInput, type Mistake, useKnownNames } from "../metrics/ExpressionInput";
import { t } from "../text/translate";
import { ALERT_MEASURES, type Alert, defaultLengths, isDefaultName, isOfTraffic, watchTexts } from "./alert";

interface Props {
  draft: Alert;
  /** The app whose names are suggested, or "" for all. */
  app: string;
  /** Those that can be chosen. */
  receivers: string[];
  mistake?: Mistake;
  onChange: (changes: Partial<Alert>) => void;
}

function When({ draft, app, mistake, onChange }: Omit<Props, "receivers">) {
  const id = useId();
  const names = useRemote((signal) => body(api.GET("/resources", { params: { query: { app: app || undefined, limit: 1000 } }, signal })), {
    subject: [app],
    every: Infinity,
    name: t("the names to suggest"),
  });
  const known = useKnownNames(names.data?.resources);
  const hint = isOfTraffic(draft)
    ? t("A search, which may also use week_ratio, last_week_qps and limit_ratio.")
    : t("It only chooses the apps, as in app = shop. Empty means all.");
  return (
    <div class="field">
      <label for={id}>{t("When")}</label>
      <ExpressionInput
        id={id}
        label={t("When")}
        text={draft.when?.replace(/[\r\n]+/g, " ") ?? ""}
        known={{ ...known, measures: ALERT_MEASURES }}
        mistake={mistake}
        onChange={(when) => onChange({ when })}
      />
      {!mistake && <code class="phone">{draft.when}</code>}
      <small class="muted">
        {hint} {!may("editor") && t("Your role needs it to start with app = NAME.")}
      </small>
    </div>
  );
}

/** The fields of an alert, apart from its name. */
export function AlertForm({ receivers, ...props }: Props) {
  const { draft, onChange } = props;
  const [unfolded] = useState(Boolean(draft.for || draft.hold || draft.noDataAfter || draft.disabled));
  const placeholders = defaultLengths(draft);
  const length = (name: keyof typeof placeholders, label: string, hint: string) => (
    <Input
      {...{ label, hint }}
      placeholder={placeholders[name]}
      value={draft[name] ?? ""}
      onChange={(value) => onChange({ [name]: value })}
    />
  );
  const chosen = draft.receivers ?? [];
  const withoutAny = isDefaultName(draft.name)
    ? t("Without any, it goes to those that get the default alerts.")
    : t("Without any, it shows only in the console.");
  return (
    <>
      <When {...props} />
      <div class="fields">
        <Select
          label={t("Watch")}
          value={draft.watch ?? "resources"}
          choices={choicesOf(watchTexts())}
          onChange={(watch) => onChange({ watch })}
        />
        {isOfTraffic(draft) && length("over", t("Over the last"), t("From 5s to 1h."))}
        {draft.watch === "expiry" && length("before", t("How long before its end"), t("From 1m to 24h."))}
      </div>
      <fieldset>
        <legend>{t("Receivers")}</legend>
        <div class="row">
          {[...new Set([...receivers, ...chosen])].map((name) => (
            <Check
              key={name}
              label={name}
              checked={chosen.includes(name)}
              onChange={(on) => onChange({ receivers: on ? [...chosen, name] : chosen.filter((other) => other !== name) })}
            />
          ))}
        </div>
        <small class="muted">{withoutAny}</small>
      </fieldset>
      <details open={unfolded}>
        <summary>{t("More settings")}</summary>
        <div class="fields">
          <Select
            label={t("Severity")}
            value={draft.severity ?? "critical"}
            choices={choicesOf({ critical: t("Critical"), warning: t("Warning") })}
            onChange={(severity) => onChange({ severity })}
          />
          {length("for", t("Fire after"), t("How long the condition must hold."))}
          {length("hold", t("Recover after"), t("How long it must have stopped holding."))}
          {length("noDataAfter", t("End as no data after"), t("How long data may be missing while it fires."))}
          <Check label={t("Disabled")} checked={Boolean(draft.disabled)} onChange={(disabled) => onChange({ disabled })} />
        </div>
      </details>
    </>
  );
}
