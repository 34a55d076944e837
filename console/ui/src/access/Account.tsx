import { useState } from "preact/hooks";
import { api, type Schemas } from "../api/client";
import { useAction } from "../api/remote";
import { caller } from "../api/session";
import { ChangeDialog, Dialog, DialogOpener } from "../components/Dialog";
import { Input } from "../components/fields";
import { ProblemNotice } from "../components/Loaded";
import { t } from "../text/translate";
import { grantsText } from "./Grants";

export function NewPassword({ optional, ...input }: { optional?: boolean; value: string; onChange: (password: string) => void }) {
  const hint = optional ? t("Leave it empty to keep the old one. A new one ends the user's logins.") : t("8 characters or more.");
  return (
    <Input
      type="password"
      autoComplete="new-password"
      required={!optional}
      minLength={8}
      label={t("New password")}
      hint={hint}
      {...input}
    />
  );
}

function PasswordDialog({ name, onClose }: { name: string; onClose: () => void }) {
  const [current, setCurrent] = useState("");
  const [password, setPassword] = useState("");
  const save = async () => {
    await api.PUT("/session/password", { body: { current, password } });
    // A new password ends all of the user's logins, so log in again.
    await api.POST("/session", { body: { name, password } });
  };
  return (
    <ChangeDialog withoutReason title={t("Change password")} change={save} onClose={onClose}>
      <Input required type="password" autoComplete="current-password" label={t("Current password")} value={current} onChange={setCurrent} />
      <NewPassword value={password} onChange={setPassword} />
    </ChangeDialog>
  );
}

function AccountDialog({ of, onClose }: { of: Schemas["Caller"]; onClose: () => void }) {
  const action = useAction();
  const [changing, setChanging] = useState(false);
  if (changing) return <PasswordDialog name={of.name} onClose={onClose} />;
  return (
    <Dialog title={of.name} onClose={onClose}>
      <p>{grantsText(of.roles)}</p>
      <ProblemNotice problem={action.problem} />
      <div class="row buttons">
        <button type="button" onClick={onClose}>
          {t("Close")}
        </button>
        {of.means === "password" && (
          <button type="button" onClick={() => setChanging(true)}>
            {t("Change password")}
          </button>
        )}
        <button type="button" class="primary" onClick={() => action.run(() => api.DELETE("/session").then(() => location.reload()))}>
          {t("Log out")}
        </button>
      </div>
    </Dialog>
  );
}

export function Account() {
  const me = caller.value;
  return me && me.means !== "none" && <DialogOpener label={me.name}>{(close) => <AccountDialog of={me} onClose={close} />}</DialogOpener>;
}
