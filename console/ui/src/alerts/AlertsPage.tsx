import type { ComponentChildren } from "preact";
import type { Schemas } from "../api/client";
import { may } from "../api/session";
import { Notice } from "../components/Notice";
import { Tabs } from "../components/Tabs";
import { Page, tabTo } from "../shell/Page";
import { t } from "../text/translate";
import { href, page } from "../view/location";
import { Blindness } from "./Blindness";
import { listed } from "./incident";
import { getsAlerts } from "./receiver";

/** What adding the first receiver does, or whom to ask for it. */
export const firstReceiverText = () =>
  may("admin")
    ? t("Add one, and the default alerts start: on blocks, failures, machines that are not collected, and rules that are not in force.")
    : t("Ask an admin of all apps to add one. The default alerts then start.");

function ReceiverNotices({ app, receivers }: { app: string; receivers: Schemas["ReceiverEntry"][] }) {
  const failing = receivers.filter((receiver) => receiver.failing).map(({ name }) => name);
  const add = may("admin") && (
    <a class="button" href={href("receivers", { app, add: "1" })}>
      {t("Add a receiver")}
    </a>
  );
  const show = (
    <a class="button" href={href("receivers", { app })}>
      {t("Details")}
    </a>
  );
  return (
    <>
      {!receivers.some(getsAlerts) && (
        <Notice tone="info" title={t("There is no receiver, so nobody is told")} actions={add}>
          <p>{firstReceiverText()}</p>
        </Notice>
      )}
      {failing.length > 0 && <Notice tone="warn" title={t("Sending fails: {names}", { names: listed(failing) })} actions={show} />}
    </>
  );
}

interface Props {
  app: string;
  list?: Schemas["AlertList"];
  /** By default that of the list. */
  blind?: Schemas["Blindness"];
  actions?: ComponentChildren;
  children: ComponentChildren;
}

/** The layout that the pages about alerts share, with all that keeps an alert from reaching anyone. */
export function AlertsPage({ app, list, blind = list?.blind, actions, children }: Props) {
  const tabs = [
    tabTo(t("Incidents"), ["alerts"], app),
    tabTo(t("All alerts"), ["alert-list"], app),
    tabTo(t("Silences"), ["silences"], app),
    tabTo(t("Receivers"), ["receivers"], app),
  ];
  return (
    <Page title={t("Alerts")} app={app} tabs={app ? undefined : tabs} actions={actions}>
      {app && (
        <div class="row">
          <Tabs className="pills" name={t("Alerts")} tabs={tabs} />
        </div>
      )}
      <Blindness of={blind} />
      {list && page.value !== "receivers" && <ReceiverNotices app={app} receivers={list.receivers} />}
      {list?.uncopied && (
        <Notice tone="warn" title={t("Not yet copied to the store")}>
          <p>{t("The latest change is in force, but could be lost with the coordinator's data.")}</p>
        </Notice>
      )}
      {children}
    </Page>
  );
}
