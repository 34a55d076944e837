import type { Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { may } from "../api/session";
import { Loaded } from "../components/Loaded";
import { Tabs } from "../components/Tabs";
import { flowKind, isGateway, type Target, useMachineNames, useTargets } from "../machines/targets";
import { Page } from "../shell/Page";
import { t } from "../text/translate";
import { href, params, type Subject } from "../view/location";
import { Adopted } from "./Adopted";
import { kindText } from "./describe";
import { History } from "./History";
import { Observed } from "./Observed";
import { loadRules } from "./requests";
import { KINDS } from "./rule";
import { Settings } from "./Settings";

function Kinds({ rules: { app, kinds, settings }, targets }: { rules: Schemas["Rules"]; targets?: Target[] }) {
  const nameOf = useMachineNames(targets);
  const gateway = isGateway(targets);
  const ruleSet = { app, kind: KINDS.find((kind) => kind === params.value.kind) ?? flowKind(targets) };
  const wantedOf = (kind: string) => kinds.find((wanted) => wanted.kind === kind);
  const wanted = wantedOf(ruleSet.kind);
  const tabs = KINDS.filter((kind) => gateway || !kind.startsWith("gateway") || kind === ruleSet.kind || wantedOf(kind)?.adopted).map(
    (kind) => ({
      label: (
        <>
          {kindText(kind)} <small class="muted">{wantedOf(kind)?.rules.length || ""}</small>
        </>
      ),
      href: href("rules", { app, kind }),
      current: kind === ruleSet.kind,
    }),
  );
  return (
    <>
      <div class="row">
        <Tabs className="pills" name={t("Kinds of rules")} tabs={tabs} />
        <span class="grow" />
        {wanted?.adopted && may("admin", app) && <Settings ruleSet={ruleSet} settings={settings} />}
      </div>
      {wanted?.adopted ? (
        <Adopted key={ruleSet.kind} ruleSet={ruleSet} wanted={wanted} nameOf={nameOf} />
      ) : (
        <>
          <Observed ruleSet={ruleSet} unadopted={KINDS.filter((kind) => !wantedOf(kind)?.adopted)} nameOf={nameOf} />
          {wanted && wanted.version > 0 && <History ruleSet={ruleSet} wanted={wanted} nameOf={nameOf} />}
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
