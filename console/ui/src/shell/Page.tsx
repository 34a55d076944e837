import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { type Tab, Tabs } from "../components/Tabs";
import { t } from "../text/translate";
import { notBegun } from "../view/answered";
import { href, page } from "../view/location";
import { RangeNotice } from "./RangeNotice";
import { RangePicker } from "./RangePicker";

/** A tab that links to the first of the pages, and is highlighted on all of them. */
export function tabTo(label: string, pages: [string, ...string[]], app?: string): Tab {
  return { label, href: href(pages[0], { app }), current: pages.includes(page.value) };
}

export const alertsTab = (app?: string) => tabTo(t("Alerts"), ["alerts", "alert-list", "silences", "receivers"], app);

export const reviewTab = (app?: string) => tabTo(t("Limit review"), ["review", "suggestion"], app);

const appTabs = (app: string) => [
  tabTo(t("Traffic"), ["app", "resource"], app),
  tabTo(t("Machines"), ["machines", "machine"], app),
  tabTo(t("Rules"), ["rules"], app),
  reviewTab(app),
  alertsTab(app),
  tabTo(t("Token servers"), ["token-servers"], app),
  tabTo(t("Audit log"), ["audit"], app),
];

interface PageProps {
  title: string;
  /** Gives the page the app's name and tabs. */
  app?: string;
  tabs?: (Tab | false)[];
  /** Shows the time range picker. */
  ranged?: boolean;
  /** The longest range that the picker offers, in seconds. */
  longest?: number;
  /** The figures are not reloaded as time passes, so the picker calls no range live. */
  still?: boolean;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, app, tabs = app ? appTabs(app) : undefined, ranged, longest, still, actions, children }: PageProps) {
  useEffect(() => {
    document.title = [...new Set([title, app, "Muster"])].filter(Boolean).join(" · ");
  }, [title, app]);
  return (
    <>
      <div class="row heading">
        <h1>
          {app && app !== title && (
            <>
              <a href={href("app", { app })}>{app}</a>
              <span class="muted"> / </span>
            </>
          )}
          {title}
        </h1>
        <div class="row grow">{actions}</div>
        {ranged && <RangePicker longest={longest} still={still} />}
      </div>
      {tabs && <Tabs name={t("Sections")} tabs={tabs} />}
      {ranged && <RangeNotice />}
      {!(ranged && notBegun.value) && children}
    </>
  );
}
