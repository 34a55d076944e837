import { api, body, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { may } from "../api/session";
import { Loaded } from "../components/Loaded";
import { Tabs } from "../components/Tabs";
import { flowKind, isGateway, type Target, useMachineNames, useTargets } from "../machines/targets";
import { AppPlans } from "../plans/AppPlans";
import { Page } from "../shell/Page";
import { t } from "../text/translate";
import { href, hrefWith, params, type Subject, setParams } from "../view/location";
import { Adopted } from "./Adopted";
import { BindDialog } from "./Binding";
import { kindText } from "./describe";
import { History } from "./History";
import { Observed } from "./Observed";
import { Proposals } from "./Proposals";
import { loadRules } from "./requests";
import { KINDS } from "./rule";
import { Settings } from "./Settings";
import { Source } from "./Source";

function Kinds({ rules: { app, kinds, settings }, targets }: { rules: Schemas["Rules"]; targets?: Target[] }) {
  const nameOf = useMachineNames(targets);
  const gateway = isGateway(targets);
  const ruleSet = { app, kind: KINDS.find((kind) => kind === params.value.kind) ?? flowKind(targets) };
  const wantedOf = (kind: string) => kinds.find((wanted) => wanted.kind === kind);
  const wanted = wantedOf(ruleSet.kind);
  const sources = useRemote((signal) => body(api.GET("/rules/sources", { params: { query: { app } }, signal })), {
    subject: [app],
    every: Infinity,
    name: t("the config centres"),
  });
  const { centres = [], proposals = [] } = sources.data ?? {};
  const bound = settings.sources?.[ruleSet.kind];
  // The URL's `bind` is a config's location, or "new" for the form.
  const { bind } = params.value;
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
        {centres.length > 0 && !bound && may("admin") && (
          <a class="button" href={hrefWith({ bind: "new" })}>
            {t("Bind to a config")}
          </a>
        )}
        {wanted?.adopted && may("admin", app) && <Settings ruleSet={ruleSet} settings={settings} />}
      </div>
      <AppPlans app={app} />
      {bound && wanted && <Source location={bound} {...{ ruleSet, wanted, nameOf }} />}
      <Proposals
        app={app}
        of={proposals.filter(({ kind, match }) => !settings.sources?.[kind] && (kind === ruleSet.kind || match === "same"))}
      />
      {wanted?.adopted ? (
        <Adopted key={ruleSet.kind} ruleSet={ruleSet} wanted={wanted} nameOf={nameOf} />
      ) : (
        <>
          <Observed ruleSet={ruleSet} unadopted={KINDS.filter((kind) => !wantedOf(kind)?.adopted)} sources={sources} nameOf={nameOf} />
          {wanted && wanted.version > 0 && <History ruleSet={ruleSet} wanted={wanted} nameOf={nameOf} />}
        </>
      )}
      {bind && wanted && may("admin") && (
        <BindDialog
          key={[ruleSet.kind, bind].join()}
          {...{ ruleSet, wanted, centres, nameOf }}
          location={bind === "new" ? undefined : bind}
          onClose={() => setParams({ bind: undefined })}
        />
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
