import { useState } from "preact/hooks";
import type { Schemas } from "../api/client";
import { appsWith, may, mayAnywhere } from "../api/session";
import { contains, Filter } from "../components/Filter";
import { Loaded } from "../components/Loaded";
import { Badge, Empty, Notice, type Tone } from "../components/Notice";
import { Table } from "../components/Table";
import { t } from "../text/translate";
import { href, hrefWith, params, type Subject, setParams } from "../view/location";
import { AlertEditor } from "./AlertEditor";
import { AlertSummary, Warnings } from "./AlertSummary";
import { AlertsPage } from "./AlertsPage";
import { isDefaultName } from "./alert";
import { listed } from "./incident";
import { Removal } from "./Removal";
import { useAlertList } from "./requests";

type Entry = Schemas["AlertEntry"];

const MAX_NAMED_APPS = 5;

function State({ of: { state, firing, alert }, app }: { of: Entry; app: string }) {
  const states: Record<Entry["state"], [Tone, string]> = {
    ok: ["good", t("OK")],
    firing: [alert.severity === "warning" ? "warn" : "bad", t("{n} firing", { n: firing })],
    pending: ["warn", t("Pending")],
    no_data: ["warn", t("No data")],
    unknown: ["quiet", t("Unknown")],
    disabled: ["quiet", t("Disabled")],
  };
  const [tone, text] = states[state] ?? ["quiet", state];
  const badge = <Badge tone={tone}>{text}</Badge>;
  return state === "firing" ? <a href={href("alerts", { app })}>{badge}</a> : badge;
}

function Actions({ of: { alert, tag, ...entry } }: { of: Entry }) {
  return (
    <>
      <a class="button" href={hrefWith({ edit: alert.name })}>
        {t("Edit")}
      </a>
      {!entry.default && (
        <Removal of="alert" name={alert.name} tag={tag}>
          <AlertSummary of={alert} />
          <p>
            {isDefaultName(alert.name)
              ? t("The default alert of this name comes back.")
              : t("Its open incidents end, though not as recovered.")}
          </p>
        </Removal>
      )}
    </>
  );
}

function Alerts({ rows, app }: { rows: Entry[]; app: string }) {
  if (rows.length === 0) return <Empty title={t("Nothing matches. Try a shorter text.")} />;
  const name = (entry: Entry) => (
    <>
      {entry.alert.name}{" "}
      {isDefaultName(entry.alert.name) && <small class="tag">{entry.default ? t("default") : t("replaces a default")}</small>}
    </>
  );
  const detail = ({ alert, receivers, lacking }: Entry) => (
    <>
      <AlertSummary of={alert} receivers={receivers} />
      {lacking?.length ? (
        <p>
          {t("Data is too incomplete to decide it for: {names}", {
            names: listed([...lacking.slice(0, MAX_NAMED_APPS), lacking.length > MAX_NAMED_APPS && "…"]),
          })}
        </p>
      ) : null}
    </>
  );
  return (
    <Table
      name={t("Alerts")}
      rows={rows}
      rowKey={(entry) => entry.alert.name}
      detail={detail}
      columns={[
        { title: t("Name"), cell: name, className: "name" },
        { title: t("State"), cell: (entry) => <State of={entry} app={app || (entry.app ?? "")} />, className: "narrow" },
        { title: t("Actions"), cell: (entry) => entry.editable && <Actions of={entry} />, className: "actions" },
      ]}
    />
  );
}

/** Opens the editor only if the link's alert is there, and then keeps it open whatever becomes of that alert. */
function LinkedEditor(props: Parameters<typeof AlertEditor>[0]) {
  const [editable] = useState(props.list.alerts.some((entry) => entry.alert.name === props.name && entry.editable));
  if (editable || props.name === undefined) return <AlertEditor {...props} />;
  return <Notice tone="warn" title={t("The alert in this link is gone, or your role may not change it.")} />;
}

export function AlertListPage({ app, resource }: Subject) {
  const list = useAlertList(app);
  const [warnings, setWarnings] = useState<string[]>([]);
  const { add, edit, q } = params.value;
  const mayAdd = app ? may("editor", app) : mayAnywhere("editor");
  const scope = { app: app || (may("editor") ? "" : (appsWith("editor")[0] ?? "")), resource };
  const close = () => setParams({ add: undefined, edit: undefined, resource: undefined });
  const saved = (given: string[]) => {
    setWarnings(given);
    close();
  };
  const addLink = mayAdd && (
    <a class="button primary" href={hrefWith({ add: "1", edit: undefined })}>
      {t("Add an alert")}
    </a>
  );
  return (
    <AlertsPage app={app} list={list.data} actions={addLink}>
      <Warnings title={t("Saved, with a warning")} of={warnings} />
      {list.data && (edit || (add && mayAdd)) && (
        <LinkedEditor key={edit} list={list.data} name={edit || undefined} scope={scope} onSaved={saved} onClose={close} />
      )}
      <Loaded of={list}>
        {({ alerts }) =>
          alerts.length > 0 ? (
            <>
              <Filter label={t("Filter by name or condition")} />
              <Alerts app={app} rows={alerts.filter(({ alert }) => contains(`${alert.name} ${alert.when ?? ""}`, q))} />
            </>
          ) : (
            <Empty title={t("There is no alert yet.")} />
          )
        }
      </Loaded>
    </AlertsPage>
  );
}
