import { useState } from "preact/hooks";
import { api, body, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { may } from "../api/session";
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

type User = Schemas["User"];

function UserDialog({ user, onClose }: { user?: User; onClose: () => void }) {
  const [name, setName] = useState(user?.name ?? "");
  const [password, setPassword] = useState("");
  const [roles, setRoles] = useState(user?.roles ?? [firstGrant()]);
  const save = (reason: string) => {
    const change = { password: password || undefined, roles, reason };
    return user
      ? api.PUT("/users/{name}", { params: { path: { name } }, body: change })
      : api.POST("/users", { body: { name, ...change } });
  };
  return (
    <ChangeDialog title={user ? t("Change {name}", { name }) : t("Add a user")} change={save} onClose={onClose}>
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
  const addButton = may("admin") && (
    <DialogOpener primary label={t("Add a user")}>
      {(close) => <UserDialog onClose={close} />}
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
