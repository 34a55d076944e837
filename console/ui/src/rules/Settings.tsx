import { useState } from "preact/hooks";
import { api, type Schemas } from "../api/client";
import { may } from "../api/session";
import { ChangeButton, ChangeDialog, DialogOpener } from "../components/Dialog";
import { Input, Select } from "../components/fields";
import { t } from "../text/translate";
import { kindText } from "./describe";
import type { RuleSet } from "./rule";

interface Props {
  ruleSet: RuleSet;
  settings: Schemas["RuleSettings"];
}

function SettingsDialog({ ruleSet: { app, kind }, settings, onClose }: Props & { onClose: () => void }) {
  const [drift, setDrift] = useState(settings.drift);
  const saved = settings.znodes?.[kind] ?? "";
  const [znode, setZnode] = useState(saved);
  const save = (reason: string) =>
    api.PUT("/rules/settings", {
      params: { query: { app } },
      body: { drift, reason, znodes: znode === saved ? undefined : { [kind]: znode.trim() } },
    });
  return (
    <ChangeDialog title={t("Save the settings")} change={save} onClose={onClose}>
      <Select
        label={t("When a machine's rules are changed from outside")}
        value={drift}
        choices={[
          ["repair", t("Put them right")],
          ["leave", t("Leave them, and show it")],
        ]}
        onChange={setDrift}
      />
      {may("admin") && (
        <Input
          label={`${kindText(kind)}: znode`}
          hint={t("For services that read their rules from ZooKeeper. Empty: Muster pushes them.")}
          value={znode}
          onChange={setZnode}
        />
      )}
    </ChangeDialog>
  );
}

export function Settings(props: Props) {
  const { app } = props.ruleSet;
  return (
    <>
      <DialogOpener label={t("Settings")}>{(close) => <SettingsDialog {...props} onClose={close} />}</DialogOpener>
      <ChangeButton
        danger
        label={t("Release")}
        title={t("Release the app")}
        change={(reason) => api.POST("/rules/release", { params: { query: { app } }, body: { reason } })}
      >
        <p>{t("Muster goes back to observing every kind. The machines keep their rules until they restart, and the history stays.")}</p>
      </ChangeButton>
    </>
  );
}
