import type { ComponentType } from "preact";
import { useErrorBoundary, useLayoutEffect } from "preact/hooks";
import { AuditPage } from "../access/AuditPage";
import { TokensPage } from "../access/TokensPage";
import { UsersPage } from "../access/UsersPage";
import { AlertListPage } from "../alerts/AlertListPage";
import { IncidentsPage } from "../alerts/IncidentsPage";
import { ReceiversPage } from "../alerts/ReceiversPage";
import { SilencesPage } from "../alerts/SilencesPage";
import { ClusterPage } from "../cluster/ClusterPage";
import { InventoryPage } from "../cluster/InventoryPage";
import { ShardsPage } from "../cluster/ShardsPage";
import { Empty, Notice } from "../components/Notice";
import { MachinePage } from "../machines/MachinePage";
import { MachinesPage } from "../machines/MachinesPage";
import { AppPage } from "../metrics/AppPage";
import { FleetPage } from "../metrics/FleetPage";
import { ResourcePage } from "../metrics/ResourcePage";
import { PlansPage } from "../plans/PlansPage";
import { ReviewPage } from "../review/ReviewPage";
import { SuggestionPage } from "../review/SuggestionPage";
import { RulesPage } from "../rules/RulesPage";
import { TokenServersPage } from "../rules/TokenServersPage";
import { t } from "../text/translate";
import { href, page, params, type Subject } from "../view/location";
import { Page } from "./Page";

const ROUTES = new Map<string, [page: ComponentType<Subject>, ...required: (keyof Subject)[]]>([
  ["", [FleetPage]],
  ["app", [AppPage, "app"]],
  ["resource", [ResourcePage, "app"]],
  ["machines", [MachinesPage]],
  ["machine", [MachinePage, "app", "machine"]],
  ["rules", [RulesPage, "app"]],
  ["review", [ReviewPage]],
  ["suggestion", [SuggestionPage, "app", "resource"]],
  ["plans", [PlansPage]],
  ["token-servers", [TokenServersPage, "app"]],
  ["alerts", [IncidentsPage]],
  ["alert-list", [AlertListPage]],
  ["silences", [SilencesPage]],
  ["receivers", [ReceiversPage]],
  ["cluster", [ClusterPage]],
  ["shards", [ShardsPage, "job"]],
  ["inventory", [InventoryPage]],
  ["audit", [AuditPage]],
  ["users", [UsersPage]],
  ["tokens", [TokensPage]],
]);

function NoSuchPage() {
  return (
    <Page title={t("No such page")}>
      <Empty title={t("This link leads nowhere. It may have been cut short.")}>
        <a href={href("")}>{t("Start from the fleet")}</a>
      </Empty>
    </Page>
  );
}

/** Shows an error in place of a page that throws, so that the navigation still works. */
function ErrorBoundary({ Component, subject }: { Component: ComponentType<Subject>; subject: Subject }) {
  const [error]: [unknown, unknown] = useErrorBoundary(console.error);
  useLayoutEffect(() => {
    scrollTo(0, 0);
    if (document.activeElement === document.body) document.querySelector("main")?.focus({ preventScroll: true });
  }, []);
  if (!error) return <Component {...subject} />;
  return (
    <Notice tone="bad" title={t("This page failed. Reload it, and report this if it happens again.")}>
      <p lang="en">{String(error)}</p>
    </Notice>
  );
}

export function CurrentPage() {
  const { app = "", resource = "", machine = "", job = "" } = params.value;
  const subject = { app, resource, machine, job };
  const [Component, ...required] = ROUTES.get(page.value) ?? [NoSuchPage];
  return (
    <ErrorBoundary
      key={`${page.value} ${app}`}
      Component={required.every((name) => subject[name]) ? Component : NoSuchPage}
      subject={subject}
    />
  );
}
