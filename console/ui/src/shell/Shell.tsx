import { useEffect } from "preact/hooks";
import { LoginDialog, LoginPage } from "../access/Login";
import { api, body, loginEnded } from "../api/client";
import { useRemote } from "../api/remote";
import { caller } from "../api/session";
import { Loaded, OtherRequests } from "../components/Loaded";
import { Notice } from "../components/Notice";
import { t } from "../text/translate";
import { invalidUrlParts } from "../view/location";
import { Header } from "./Header";
import { CurrentPage } from "./routes";

export function Shell() {
  const session = useRemote((signal) => body(api.GET("/session", { signal })), { subject: [], every: 60, name: t("your roles") });
  useEffect(() => {
    if (session.data?.caller) caller.value = session.data.caller;
    if (session.data) loginEnded.value = !session.data.caller;
  }, [session.data]);
  const oidc = session.data?.oidc ?? false;
  const content = () => {
    if (caller.value) return <CurrentPage />;
    if (loginEnded.value) return <LoginPage oidc={oidc} />;
    return <Loaded of={session}>{() => null}</Loaded>;
  };
  return (
    <>
      <Header />
      <main class="stack" tabIndex={-1}>
        {invalidUrlParts.value.length > 0 && (
          <Notice tone="warn" title={t("Part of this link could not be read, so the default is shown")}>
            <p>{invalidUrlParts.value.join(", ")}</p>
          </Notice>
        )}
        <OtherRequests />
        {content()}
      </main>
      {caller.value && loginEnded.value && <LoginDialog oidc={oidc} />}
    </>
  );
}
