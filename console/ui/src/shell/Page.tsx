import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { type Tab, Tabs } from "../components/Tabs";
import { t } from "../text/translate";
import { href, page } from "../view/location";
import { RangePicker } from "./RangePicker";

/** A tab that links to the first of the pages, and is highlighted on all of them. */
export function tabTo(label: string, pages: [string, ...string[]], app?: string): Tab {
  return { label, href: href(pages[0], { app }), current: pages.includes(page.value) };
}

const appTabs = (app: string) => [
  tabTo(t("Traffic"), ["app", "resource"], app),
  tabTo(t("Machines"), ["machines", "machine"], app),
  tabTo(t("Rules"), ["rules"], app),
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
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, app, tabs = app ? appTabs(app) : undefined, ranged, actions, children }: PageProps) {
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
        {ranged && <RangePicker />}
      </div>
      {tabs && <Tabs name={t("Sections")} tabs={tabs} />}
      {children}
    </>
  );
}
