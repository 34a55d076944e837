import type { Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { may } from "../api/session";
import { isGateway, type Target, useNaming, useTargets } from "../machines/targets";
import { Loaded } from "../parts/Loaded";
import { Tabs } from "../parts/Tabs";
import { Page } from "../shell/Page";
import { t } from "../text/translate";
import { href, params, type Subject } from "../view/location";
import { Adopted } from "./Adopted";
import { History } from "./History";
import { Observed } from "./Observed";
import { loadRules } from "./requests";
import { KINDS } from "./rule";
import { Settings } from "./Settings";
import { kindText } from "./words";

function Kinds({ rules: { app, kinds, settings }, targets }: { rules: Schemas["Rules"]; targets?: Target[] }) {
  const nameOf = useNaming(targets);
  const gateway = isGateway(targets);
  const book = { app, kind: KINDS.find((kind) => kind === params.value.kind) ?? (gateway ? "gateway-flow" : "flow") };
  const wantedOf = (kind: string) => kinds.find((wanted) => wanted.kind === kind);
  const wanted = wantedOf(book.kind);
  const tabs = KINDS.filter((kind) => gateway || !kind.startsWith("gateway") || kind === book.kind || wantedOf(kind)?.adopted).map(
    (kind) => ({
      label: (
        <>
          {kindText(kind)} <small class="muted">{wantedOf(kind)?.rules.length || ""}</small>
        </>
      ),
      href: href("rules", { app, kind }),
      current: kind === book.kind,
    }),
  );
  return (
    <>
      <div class="row">
        <Tabs look="pills" name={t("Kinds of rules")} tabs={tabs} />
        <span class="grow" />
        {wanted?.adopted && may("admin", app) && <Settings book={book} settings={settings} />}
      </div>
      {wanted?.adopted ? (
        <Adopted key={book.kind} book={book} wanted={wanted} nameOf={nameOf} />
      ) : (
        <>
          <Observed book={book} unadopted={KINDS.filter((kind) => !wantedOf(kind)?.adopted)} nameOf={nameOf} />
          {wanted && wanted.version > 0 && <History book={book} wanted={wanted} />}
        </>
      )}
    </>
  );
}

export function RulesPage({ app }: Subject) {
  const rules = useRemote((signal) => loadRules({ app }, signal), { subject: [app] });
  const targets = useTargets(app, 30).data?.targets;
  return (
    <Page title={t("Rules")} app={app}>
      <Loaded of={rules}>{(loaded) => <Kinds rules={loaded} targets={targets} />}</Loaded>
    </Page>
  );
}
