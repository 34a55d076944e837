import { useState } from "preact/hooks";
import { api, body, type Schemas } from "../api/client";
import { useAction } from "../api/remote";
import { may } from "../api/session";
import { DialogOpener } from "../components/Dialog";
import { Loaded, ProblemNotice } from "../components/Loaded";
import { Message } from "../components/Message";
import { Badge, Empty, Notice } from "../components/Notice";
import { Table } from "../components/Table";
import { shortTime } from "../text/format";
import { labelFor, t } from "../text/translate";
import { hrefWith, params, type Subject, setParams } from "../view/location";
import { AlertsPage, firstReceiverText } from "./AlertsPage";
import { listed } from "./incident";
import { ReceiverDialog } from "./ReceiverDialog";
import { Removal } from "./Removal";
import { type ReceiverEntry, serviceTexts } from "./receiver";
import { useAlertList } from "./requests";

function State({ of }: { of: ReceiverEntry }) {
  if (of.failing) return <Badge tone="bad">{t("Failing")}</Badge>;
  return of.lastSent ? <Badge tone="good">{t("OK")}</Badge> : <Badge tone="quiet">{t("Nothing sent yet")}</Badge>;
}

/** A service that takes a message can still fail to show it, so this never says that it has arrived. */
function TestResult({ of }: { of: Schemas["TestResult"] }) {
  return (
    <Notice tone={of.accepted ? "good" : "bad"} title={of.accepted ? t("The test was accepted") : t("The test failed")}>
      <p>{of.accepted ? t("Look there to see that it has arrived.") : <Message of={of.failure} />}</p>
    </Notice>
  );
}

function Receivers({ rows }: { rows: ReceiverEntry[] }) {
  const admin = may("admin");
  const testing = useAction();
  const [tested, setTested] = useState<{ name: string; result?: Schemas["TestResult"] }>();
  const test = (name: string) => {
    setTested({ name });
    return testing.run(async () =>
      setTested({ name, result: await body(api.POST("/alerts/receivers/{name}/test", { params: { path: { name } } })) }),
    );
  };
  const name = (entry: ReceiverEntry) => (
    <>
      <b>{entry.name}</b>
      {admin && <p class="muted">{listed([labelFor(entry.service, serviceTexts()), entry.defaults && t("Gets the default alerts")])}</p>}
    </>
  );
  const actions = (entry: ReceiverEntry) => (
    <>
      <button type="button" disabled={testing.busy} onClick={() => test(entry.name)}>
        {t("Test")}
      </button>
      <DialogOpener label={t("Edit")}>{(close) => <ReceiverDialog entry={entry} onClose={close} />}</DialogOpener>
      <Removal of="receiver" name={entry.name} tag={entry.tag ?? ""}>
        <p>{t("It gets no more messages, and its secrets are deleted.")}</p>
      </Removal>
    </>
  );
  const detail = ({ name, lastFailure, failure }: ReceiverEntry) =>
    (failure || tested?.name === name) && (
      <div class="stack">
        {failure && lastFailure && (
          <p>
            <b>{t("Last failure, at {time}:", { time: shortTime(lastFailure) })}</b> <Message of={failure} />
          </p>
        )}
        {tested?.name === name && (
          <div role="status">
            {testing.busy && t("Sending a test…")}
            {tested.result && <TestResult of={tested.result} />}
            <ProblemNotice problem={testing.problem} />
          </div>
        )}
      </div>
    );
  return (
    <Table
      name={t("Receivers")}
      rows={rows}
      rowKey={(entry) => entry.name}
      detail={detail}
      columns={[
        { title: t("Name"), cell: name, className: "prose" },
        { title: t("State"), cell: (entry) => <State of={entry} /> },
        admin && { title: t("Last sent"), cell: ({ lastSent }) => (lastSent ? shortTime(lastSent) : "–"), className: "when minor" },
        admin && { title: t("Actions"), cell: actions, className: "actions" },
      ]}
    />
  );
}

export function ReceiversPage({ app }: Subject) {
  const list = useAlertList(app);
  const add = may("admin") && (
    <a class="button primary" href={hrefWith({ add: "1" })}>
      {t("Add a receiver")}
    </a>
  );
  return (
    <AlertsPage app={app} list={list.data} actions={Boolean(list.data?.receivers.length) && add}>
      <Loaded of={list}>
        {({ receivers }) =>
          receivers.length > 0 ? (
            <Receivers rows={receivers} />
          ) : (
            <Empty title={t("There is no receiver, so nobody is told")}>
              <p>{firstReceiverText()}</p>
              {add}
            </Empty>
          )
        }
      </Loaded>
      {add && params.value.add && <ReceiverDialog onClose={() => setParams({ add: undefined })} />}
    </AlertsPage>
  );
}
