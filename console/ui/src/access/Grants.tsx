import { useId } from "preact/hooks";
import type { Schemas } from "../api/client";
import { appsWith, may, ROLES, type Role } from "../api/session";
import { Input, Select } from "../components/fields";
import { LoadProblem } from "../components/Loaded";
import { useTargetApps } from "../machines/targets";
import { t } from "../text/translate";

export type Grant = Schemas["Grant"];

const roleText = (role: Role) => ({ viewer: t("Viewer"), editor: t("Editor"), admin: t("Admin") })[role];

export function grantsText(grants: Grant[]): string {
  const texts = grants.map(({ role, app }) =>
    app ? t("{role} of {app}", { role: roleText(role), app }) : t("{role} of all apps", { role: roleText(role) }),
  );
  return texts.join(t(", ")) || t("No role");
}

export const firstGrant = (): Grant => ({ role: "viewer", app: may("admin") ? undefined : appsWith("admin")[0] });

/** Offers only the roles that the logged-in user may grant. */
export function GrantsInput({ value, onChange }: { value: Grant[]; onChange: (grants: Grant[]) => void }) {
  const id = useId();
  const machines = useTargetApps(Infinity);
  const known = machines.data && new Set(machines.data.apps.map(({ app }) => app));
  // A role may be given before its app exists, so an unknown name is no mistake.
  const hint = (app = "") => (app && known?.has(app.trim()) === false ? t("No machine has this app now. Check the spelling.") : undefined);
  const row = (grant: Grant, i: number) => {
    const app = {
      label: t("App"),
      value: grant.app ?? "",
      onChange: (name: string) => onChange(value.with(i, { ...grant, app: name || undefined })),
    };
    return (
      <div class="item">
        <div class="fields">
          <Select
            label={t("Role")}
            value={grant.role}
            choices={ROLES.map((role) => [role, roleText(role)])}
            onChange={(role) => onChange(value.with(i, { ...grant, role }))}
          />
          {may("admin") ? (
            <Input {...app} placeholder={t("All apps")} list={id} hint={hint(grant.app)} />
          ) : (
            <Select {...app} choices={appsWith("admin").map((name) => [name, name])} />
          )}
        </div>
        <button type="button" onClick={() => onChange(value.toSpliced(i, 1))}>
          {t("Remove")}
        </button>
      </div>
    );
  };
  return (
    <fieldset class="stack">
      <legend>{t("Roles")}</legend>
      <small class="muted">{t("A viewer reads. An editor also changes rules. An admin also adopts apps and gives access.")}</small>
      <datalist id={id}>
        {[...(known ?? [])].map((app) => (
          <option value={app} />
        ))}
      </datalist>
      <LoadProblem of={machines} />
      {value.map(row)}
      <button type="button" class="more" onClick={() => onChange([...value, firstGrant()])}>
        {t("Add a role")}
      </button>
    </fieldset>
  );
}
