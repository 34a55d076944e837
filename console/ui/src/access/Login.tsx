import { useState } from "preact/hooks";
import { api, body, loginEnded } from "../api/client";
import { useAction } from "../api/remote";
import { caller } from "../api/session";
import { Dialog } from "../components/Dialog";
import { Input, preventingDefault } from "../components/fields";
import { ProblemNotice } from "../components/Loaded";
import { Notice } from "../components/Notice";
import { Page } from "../shell/Page";
import { t } from "../text/translate";
import { hrefWith } from "../view/location";

export async function logIn(name: string, password: string) {
  const session = await body(api.POST("/session", { body: { name, password } }));
  // Another user has logged in, who may not be allowed to see what is on the page.
  if (caller.value && caller.value.name !== session.caller?.name) location.reload();
  caller.value = session.caller;
  loginEnded.value = false;
}

function LoginForm({ oidc }: { oidc: boolean }) {
  const [name, setName] = useState(caller.value?.means === "password" ? caller.value.name : "");
  const [password, setPassword] = useState("");
  const action = useAction();
  return (
    <form class="stack" onSubmit={preventingDefault(() => action.run(() => logIn(name, password)))}>
      <Input required autoFocus autoComplete="username" label={t("User name")} value={name} onChange={setName} />
      <Input required type="password" autoComplete="current-password" label={t("Password")} value={password} onChange={setPassword} />
      {action.problem?.status === 401 ? (
        <Notice tone="bad" title={t("The name or the password is wrong.")} />
      ) : (
        <ProblemNotice problem={action.problem} />
      )}
      <button type="submit" class="primary" disabled={action.busy}>
        {t("Log in")}
      </button>
      {oidc && (
        <a class="button" href={`auth/oidc/login?next=${encodeURIComponent(hrefWith({}))}`}>
          {t("Log in with single sign-on")}
        </a>
      )}
    </form>
  );
}

export function LoginPage(props: { oidc: boolean }) {
  return (
    <div class="card stack login">
      <Page title={t("Log in")}>
        <LoginForm {...props} />
      </Page>
    </div>
  );
}

/** Opens over the current page, so that text typed into a form is not lost. */
export function LoginDialog(props: { oidc: boolean }) {
  return (
    <Dialog title={t("Your login has ended")}>
      <LoginForm {...props} />
    </Dialog>
  );
}
