import { actorText } from "../access/actions";
import { api, type Schemas } from "../api/client";
import { may, mayAnywhere } from "../api/session";
import { ChangeButton, DialogOpener } from "../components/Dialog";
import { Loaded } from "../components/Loaded";
import { Empty } from "../components/Notice";
import { Table } from "../components/Table";
import { dateTime, relative } from "../text/format";
import { t } from "../text/translate";
import type { Subject } from "../view/location";
import { AlertsPage } from "./AlertsPage";
import { listed } from "./incident";
import { useAlertList } from "./requests";
import { SilenceDialog } from "./SilenceDialog";

type Silence = Schemas["AlertSilence"];

const coveredText = ({ alert, app, resource, machine }: Silence) =>
  listed([alert || t("Any alert"), app || t("All apps"), resource, machine]);

function Silences({ rows }: { rows: Silence[] }) {
  if (rows.length === 0) return <Empty title={t("Nothing is silenced.")} />;
  const what = (silence: Silence) => (
    <>
      {coveredText(silence)}
      <p class="phone muted">
        {actorText(silence.author)} · {silence.reason}
      </p>
    </>
  );
  const until = (silence: Silence) => (
    <>
      {dateTime(silence.until)} <span class="muted">({relative(silence.until)})</span>
    </>
  );
  const end = (silence: Silence) =>
    may("editor", silence.app) && (
      <ChangeButton
        label={t("End")}
        title={t("End the silence")}
        change={(reason) => api.DELETE("/alerts/silences/{name}", { params: { path: { name: silence.id }, query: { reason } } })}
      >
        <p>{t("Messages are sent again about: {what}", { what: coveredText(silence) })}</p>
      </ChangeButton>
    );
  return (
    <Table
      name={t("Silences")}
      rows={rows}
      rowKey={(silence) => silence.id}
      columns={[
        { title: t("What"), cell: what, className: "prose" },
        { title: t("Until"), cell: until, className: "when" },
        { title: t("Who"), cell: (silence) => actorText(silence.author), className: "minor" },
        { title: t("Why"), cell: (silence) => silence.reason, className: "prose minor" },
        { title: t("Actions"), cell: end, className: "actions" },
      ]}
    />
  );
}

export function SilencesPage({ app }: Subject) {
  const list = useAlertList(app);
  const add = (app ? may("editor", app) : mayAnywhere("editor")) && (
    <DialogOpener primary label={t("Add a silence")}>
      {(close) => <SilenceDialog target={{ app }} alerts={list.data?.alerts} onClose={close} />}
    </DialogOpener>
  );
  return (
    <AlertsPage app={app} list={list.data} actions={add}>
      <Loaded of={list}>{({ silences }) => <Silences rows={silences} />}</Loaded>
    </AlertsPage>
  );
}
