import { useState } from "preact/hooks";
import { api, asProblem, type Schemas } from "../api/client";
import { may } from "../api/session";
import { ChangeDialog, DialogOpener } from "../components/Dialog";
import { Input, Select } from "../components/fields";
import { Notice } from "../components/Notice";
import { t } from "../text/translate";
import { ReleaseDialog } from "./Adoption";
import { kindText } from "./describe";
import { loadRules } from "./requests";
import { type RuleSet, same } from "./rule";

type Stored = Schemas["RuleSettings"];

interface Props {
  ruleSet: RuleSet;
  settings: Stored;
}

function SettingsDialog({ ruleSet, settings, onClose }: Props & { onClose: () => void }) {
  const { app, kind } = ruleSet;
  const [opened] = useState(settings);
  const [seen, setSeen] = useState(opened);
  // Only what the user has touched is sent.
  const [drift, setDrift] = useState<Stored["drift"]>();
  const [znode, setZnode] = useState<string>();
  const seenZnode = seen.znodes?.[kind] ?? "";
  const znodes = znode === undefined || znode.trim() === seenZnode ? undefined : { [kind]: znode.trim() };
  const save = (reason: string) =>
    api.PUT("/rules/settings", { params: { query: { app } }, body: { drift, znodes, reason, ifSettings: seen } }).catch(async (error) => {
      if (asProblem(error).status === 409) setSeen((await loadRules(ruleSet)).settings);
      throw error;
    });
  const driftLabel = t("When a machine's rules are changed from outside");
  const policies = { repair: t("Put them right"), leave: t("Leave them, and show it") };
  const unchanged = !znodes && (drift ?? seen.drift) === seen.drift;
  return (
    <ChangeDialog title={t("Save the settings")} disabled={unchanged} change={save} onClose={onClose}>
      {!same(seen, opened) && (
        <Notice tone="warn" title={t("Someone else has changed the settings. They are now:")}>
          <p>{`${driftLabel}: ${policies[seen.drift]}`}</p>
          <p>{`znode: ${seenZnode || "–"}`}</p>
        </Notice>
      )}
      <Select
        label={driftLabel}
        value={drift ?? seen.drift}
        choices={[
          ["repair", policies.repair],
          ["leave", policies.leave],
        ]}
        onChange={setDrift}
      />
      {may("admin") && (
        <Input
          label={`${kindText(kind)}: znode`}
          hint={t("For services that read their rules from ZooKeeper. Empty: Muster pushes them.")}
          value={znode ?? seenZnode}
          onChange={setZnode}
        />
      )}
    </ChangeDialog>
  );
}

export function Settings(props: Props) {
  return (
    <>
      <DialogOpener label={t("Settings")}>{(close) => <SettingsDialog {...props} onClose={close} />}</DialogOpener>
      <DialogOpener label={t("Release")}>{(close) => <ReleaseDialog app={props.ruleSet.app} onClose={close} />}</DialogOpener>
    </>
  );
}
