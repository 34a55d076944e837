import type { ComponentChildren } from "preact";
import { caller, may } from "../api/session";
import { Notice } from "../components/Notice";
import { Page, tabTo } from "../shell/Page";
import { t } from "../text/translate";

/** The layout that the users page and the tokens page share. */
export function AccessPage({ children, ...page }: { title: string; actions: ComponentChildren; children: ComponentChildren }) {
  return (
    <Page {...page} tabs={[may("admin") && tabTo(t("Users"), ["users"]), tabTo(t("API tokens"), ["tokens"])]}>
      {caller.value?.means === "none" && <Notice tone="warn" title={t("This node asks for no login: whoever can reach it is an admin.")} />}
      {children}
    </Page>
  );
}
