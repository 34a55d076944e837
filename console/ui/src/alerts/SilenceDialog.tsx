import { useState } from "preact/hooks";
import { api, type Schemas } from "../api/client";
import { appsWith, may } from "../api/session";
import { ChangeDialog } from "../components/Dialog";
import { Input, Select } from "../components/fields";
import { Notice } from "../components/Notice";
import { duration } from "../text/format";
import { t } from "../text/translate";

const HOURS = [0.5, 2, 8, 24, 3 * 24, 7 * 24, 30 * 24, 90 * 24];

interface Props {
  /** What the form starts with. */
  target: Pick<Schemas["NewSilence"], "alert" | "app" | "resource" | "machine">;
  alerts?: Schemas["AlertEntry"][];
  onClose: () => void;
}

export function SilenceDialog({ target, alerts = [], onClose }: Props) {
  const [alert, setAlert] = useState(target.alert ?? "");
  const [app, setApp] = useState(target.app || (may("editor") ? "" : (appsWith("editor")[0] ?? "")));
  const [resource, setResource] = useState(target.resource ?? "");
  const [machine, setMachine] = useState(target.machine ?? "");
  const [hours, setHours] = useState(2);
  const [reason, setReason] = useState("");
  const covered = { alert, app: app.trim(), resource, machine: machine.trim() };
  const names = [...new Set([target.alert ?? [], ...alerts.map((entry) => entry.alert.name)].flat())];
  const appField = { label: t("App"), value: app, onChange: setApp };
  return (
    <ChangeDialog
      withoutReason
      title={t("Silence")}
      change={() => api.POST("/alerts/silences", { body: { ...covered, for: `${hours * 60}m`, reason } })}
      onClose={onClose}
    >
      <p>{t("No message is sent about what matches all of these. It still shows in the console.")}</p>
      <div class="fields">
        <Select
          label={t("Alert")}
          value={alert}
          choices={[["", t("Any alert")], ...names.map((name) => [name, name] as const)]}
          onChange={setAlert}
        />
        {may("editor") ? (
          <Input {...appField} placeholder={t("All apps")} />
        ) : (
          <Select {...appField} choices={appsWith("editor").map((name) => [name, name])} />
        )}
        <Input label={t("Resource")} placeholder={t("All resources")} value={resource} onChange={setResource} />
        <Input label={t("Machine")} placeholder={t("All, or one as ip:port")} value={machine} onChange={setMachine} />
      </div>
      {!Object.values(covered).some(Boolean) && <Notice tone="warn" title={t("This silences every alert of every app.")} />}
      <Select label={t("Ends after")} value={hours} choices={HOURS.map((n) => [n, duration(n * 3600)])} onChange={setHours} />
      <Input
        required
        autoFocus
        maxLength={2000}
        label={t("Why")}
        hint={t("Goes into the audit log.")}
        value={reason}
        onChange={setReason}
      />
    </ChangeDialog>
  );
}
