import { useState } from "preact/hooks";
import { ChangeDialog } from "../components/Dialog";
import { Check, choicesOf, Input, Select } from "../components/fields";
import { t } from "../text/translate";
import {
  type Draft,
  draftOf,
  getsAlerts,
  type ReceiverEntry,
  receiverOf,
  type Service,
  type Setting,
  serviceTexts,
  settingsOf,
} from "./receiver";
import { changeAlerts } from "./requests";

export function ReceiverDialog({ entry, onClose }: { entry?: ReceiverEntry; onClose: () => void }) {
  const [seen] = useState(entry);
  const [draft, setDraft] = useState(draftOf(seen));
  const set = (changes: Partial<Draft>) => setDraft((old) => ({ ...old, ...changes }));
  const chooseService = (service: Service) => {
    const { values, kept } = draftOf(seen, service);
    set({ service, values, kept });
  };
  const save = (reason: string) => {
    const receiver = receiverOf(draft);
    return changeAlerts({ receivers: [receiver], ifReceivers: { [receiver.name]: seen?.tag ?? "" }, reason });
  };
  const stored = draftOf(seen, draft.service).kept;
  const field = ({ name, label, required, secret, hint, placeholder, choices }: Setting) => {
    const kept = draft.kept.includes(name);
    const control = {
      label,
      hint,
      value: draft.values[name] ?? "",
      onChange: (value: string) => set({ values: { ...draft.values, [name]: value } }),
    };
    if (choices) return <Select key={name} {...control} choices={choices} />;
    return (
      <div key={name}>
        <Input
          {...control}
          required={required && !kept}
          placeholder={kept ? t("Kept, unless you type another") : placeholder}
          {...(secret && name !== "url" && { type: "password", autoComplete: "new-password" })}
        />
        {stored.includes(name) && !required && !control.value && (
          <Check
            label={t("Remove the stored one")}
            checked={!kept}
            onChange={(remove) => set({ kept: remove ? draft.kept.filter((other) => other !== name) : [...draft.kept, name] })}
          />
        )}
      </div>
    );
  };
  return (
    <ChangeDialog title={seen ? t("Change {name}", { name: seen.name }) : t("Add a receiver")} change={save} onClose={onClose}>
      <div class="fields">
        {!seen && (
          <Input required maxLength={100} label={t("Name")} placeholder="on-call" value={draft.name} onChange={(name) => set({ name })} />
        )}
        <Select label={t("Service")} value={draft.service} choices={choicesOf(serviceTexts())} onChange={chooseService} />
      </div>
      {settingsOf(draft.service).map(field)}
      {getsAlerts(draft) && (
        <div class="fields">
          <Select
            label={t("Language of messages")}
            value={draft.language ?? "en"}
            choices={choicesOf({ en: "English", zh: "简体中文" })}
            onChange={(language) => set({ language })}
          />
          <Input
            label={t("Time zone of messages")}
            placeholder={draft.language === "zh" ? "Asia/Shanghai" : "UTC"}
            value={draft.timeZone}
            onChange={(timeZone) => set({ timeZone })}
          />
          <Check label={t("Gets the default alerts")} checked={draft.defaults} onChange={(defaults) => set({ defaults })} />
        </div>
      )}
    </ChangeDialog>
  );
}
