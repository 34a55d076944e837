import { useState } from "preact/hooks";
import { api, body, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { caller, may } from "../api/session";
import { ChangeButton, ChangeDialog, DialogOpener } from "../components/Dialog";
import { Input } from "../components/fields";
import { Loaded } from "../components/Loaded";
import { Empty } from "../components/Notice";
import { Table } from "../components/Table";
import { dateTime } from "../text/format";
import { t } from "../text/translate";
import { AccessPage } from "./AccessPage";
import { NewPassword } from "./Account";
import { firstGrant, GrantsInput, grantsText } from "./Grants";
import { logIn } from "./Login";

type User = Schemas["User"];

/** `first` says that there is no local user yet. The first must be an admin of all apps. */
function UserDialog({ user, first, onClose }: { user?: User; first?: boolean; onClose: () => void }) {
  const [name, setName] = useState(user?.name ?? "");
  const [password, setPassword] = useState("");
  const [previousRoles] = useState<User["roles"]>(user?.roles ?? [first ? { role: "admin" } : firstGrant()]);
  const [roles, setRoles] = useState(previousRoles);
  const rolesEdited = JSON.stringify(roles) !== JSON.stringify(previousRoles);
  const save = async (reason: string) => {
    // Roles that were not edited are not sent, since someone else may have changed them meanwhile.
    const change = { password: password || undefined, reason, ...(rolesEdited && { roles, previousRoles }) };
    await (user
      ? api.PUT("/users/{name}", { params: { path: { name } }, body: change })
      : api.POST("/users", { body: { name, password, roles, reason } }));
    // The first user turns the login on, and one's own new password ends one's login. If this fails, the login dialog opens.
    const me = caller.value;
    if (first ? me?.means === "none" : password && me?.name === name) await logIn(name, password).catch(() => {});
  };
  return (
    <ChangeDialog
      title={user ? t("Change {name}", { name }) : t("Add a user")}
      disabled={user && !password && !rolesEdited}
      change={save}
      onClose={onClose}
    >
      {!user && <Input required label={t("User name")} value={name} onChange={setName} />}
      <NewPassword optional={Boolean(user)} value={password} onChange={setPassword} />
      <GrantsInput value={roles} onChange={setRoles} />
    </ChangeDialog>
  );
}

function Actions({ user }: { user: User }) {
  const { name } = user;
  return (
    <>
      <DialogOpener label={t("Edit")}>{(close) => <UserDialog user={user} onClose={close} />}</DialogOpener>
      <ChangeButton
        danger
        label={t("Remove")}
        title={t("Remove {name}", { name })}
        change={(reason) => api.DELETE("/users/{name}", { params: { path: { name }, query: { reason } } })}
      >
        <p>{t("The user's logins end at once.")}</p>
      </ChangeButton>
    </>
  );
}

export function UsersPage() {
  const list = useRemote((signal) => body(api.GET("/users", { signal })), { subject: [], every: 30 });
  const addButton = may("admin") && list.data && (
    <DialogOpener primary label={t("Add a user")}>
      {(close) => <UserDialog first={list.data?.users.length === 0} onClose={close} />}
    </DialogOpener>
  );
  return (
    <AccessPage title={t("Users")} actions={addButton}>
      <Loaded of={list}>
        {({ users }) =>
          users.length === 0 ? (
            <Empty title={t("There is no local user. Add an admin first.")} />
          ) : (
            <Table
              name={t("Users")}
              rows={users}
              rowKey={(user) => user.name}
              columns={[
                { title: t("Name"), cell: (user) => user.name, className: "name" },
                { title: t("Roles"), cell: (user) => grantsText(user.roles), className: "prose" },
                { title: t("Made"), cell: (user) => dateTime(user.created), className: "minor" },
                { title: t("Actions"), cell: (user) => <Actions user={user} />, className: "actions" },
              ]}
            />
          )
        }
      </Loaded>
    </AccessPage>
  );
}
