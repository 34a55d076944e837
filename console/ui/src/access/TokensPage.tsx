import { useRef, useState } from "preact/hooks";
import { api, body, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { mayAnywhere } from "../api/session";
import { Copyable } from "../components/Copyable";
import { ChangeButton, ChangeDialog, DialogOpener } from "../components/Dialog";
import { Input, Select } from "../components/fields";
import { Loaded } from "../components/Loaded";
import { Badge, Empty, Notice } from "../components/Notice";
import { Table } from "../components/Table";
import { dateTime, duration } from "../text/format";
import { t } from "../text/translate";
import { now } from "../view/clock";
import { secondOf } from "../view/location";
import { AccessPage } from "./AccessPage";
import { actorText } from "./actions";
import { firstGrant, GrantsInput, grantsText } from "./Grants";

type NewToken = Schemas["MadeToken"];

const LIFETIME_DAYS = [7, 30, 90, 365];

function TokenDialog({ onCreated, onClose }: { onCreated: (token: NewToken) => void; onClose: () => void }) {
  const [name, setName] = useState("");
  const [roles, setRoles] = useState([firstGrant()]);
  const [days, setDays] = useState(90);
  const create = async (reason: string) =>
    onCreated(await body(api.POST("/tokens", { body: { name, roles, reason, expiresIn: days ? `${days}d` : undefined } })));
  return (
    <ChangeDialog title={t("Make a token")} change={create} onClose={onClose}>
      <div class="fields">
        <Input required label={t("Name")} value={name} onChange={setName} />
        <Select
          label={t("Expires")}
          value={days}
          choices={[...LIFETIME_DAYS.map((n) => [n, t("in {time}", { time: duration(n * 86400) })] as const), [0, t("Never")]]}
          onChange={setDays}
        />
      </div>
      <GrantsInput value={roles} onChange={setRoles} />
    </ChangeDialog>
  );
}

function Tokens({ tokens }: Schemas["Tokens"]) {
  if (tokens.length === 0) return <Empty title={t("There is no token. Make one for each script or pipeline.")} />;
  const revoke = ({ name }: Schemas["Token"]) => (
    <ChangeButton
      danger
      label={t("Revoke")}
      title={t("Revoke {name}", { name })}
      change={(reason) => api.DELETE("/tokens/{name}", { params: { path: { name }, query: { reason } } })}
    >
      <p>{t("Whatever uses it is refused from now on.")}</p>
    </ChangeButton>
  );
  const name = ({ name, expires }: Schemas["Token"]) => (
    <>
      {name} {expires && secondOf(expires) <= now.value && <Badge tone="bad">{t("Has expired")}</Badge>}
    </>
  );
  return (
    <Table
      name={t("API tokens")}
      rows={tokens}
      rowKey={(token) => token.name}
      columns={[
        { title: t("Name"), cell: name, className: "prose" },
        { title: t("Roles"), cell: (token) => grantsText(token.roles), className: "prose" },
        { title: t("Made"), cell: (token) => `${dateTime(token.created)}, ${actorText(token.creator)}`, className: "minor" },
        { title: t("Expires"), cell: ({ expires }) => (expires ? dateTime(expires) : t("Never")), className: "minor" },
        { title: t("Actions"), cell: revoke, className: "actions" },
      ]}
    />
  );
}

/** Shows a new token's secret, until the token has been in the list and is gone from it. */
function Secret({ of, tokens }: { of: NewToken; tokens?: Schemas["Token"][] }) {
  const listed = tokens?.some(({ name, created }) => name === of.name && created === of.created);
  const wasListed = useRef(false);
  if (listed) wasListed.current = true;
  if (wasListed.current && !listed) return null;
  return (
    <Notice tone="good" title={t("Copy the token {name} now: it is shown only once", { name: of.name })}>
      <Copyable text={of.secret} />
    </Notice>
  );
}

export function TokensPage() {
  const list = useRemote((signal) => body(api.GET("/tokens", { signal })), { subject: [], every: 30 });
  const [created, setCreated] = useState<NewToken>();
  const createButton = mayAnywhere("admin") && (
    <DialogOpener primary label={t("Make a token")}>
      {(close) => <TokenDialog onCreated={setCreated} onClose={close} />}
    </DialogOpener>
  );
  return (
    <AccessPage title={t("API tokens")} actions={createButton}>
      {created && <Secret key={created.secret} of={created} tokens={list.data?.tokens} />}
      <Loaded of={list}>{(loaded) => <Tokens {...loaded} />}</Loaded>
    </AccessPage>
  );
}
