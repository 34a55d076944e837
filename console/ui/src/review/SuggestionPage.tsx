import { api, body, rangeQuery, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { may } from "../api/session";
import { useTypedParam } from "../components/Filter";
import { Input, Select } from "../components/fields";
import { Loaded } from "../components/Loaded";
import { flowKind, useMachineNames, useTargets } from "../machines/targets";
import { useFigures } from "../metrics/figures";
import { loadRules } from "../rules/requests";
import type { Kind } from "../rules/rule";
import { Page } from "../shell/Page";
import { t } from "../text/translate";
import { href, liveSpan, params, range, type Subject, setParams } from "../view/location";
import { draftOf } from "./draft";
import { HISTORY_PICKER, ONLY_ON_REQUEST } from "./heavy";
import { Suggested } from "./Suggested";

type Basis = Schemas["Suggestion"]["basis"];

/** A fixed range up to this long counts as picked for its peak, such as a sale. */
const PICKED_SECONDS = 2 * 86400;

function chosenBasis(): Basis {
  const { basis } = params.value;
  if (basis === "ordinary" || basis === "highest") return basis;
  return !liveSpan.value && range.value.to - range.value.from <= PICKED_SECONDS ? "highest" : "ordinary";
}

function Wishes() {
  return (
    <div class="card fields wishes">
      <Select<Basis>
        label={t("Go by")}
        value={chosenBasis()}
        choices={[
          ["ordinary", t("Ordinary traffic, without spikes")],
          ["highest", t("The highest second of the range")],
        ]}
        onChange={(basis) => setParams({ basis })}
      />
      <Input type="number" step="any" min={-99} label={t("Growth")} unit="%" placeholder="0" {...useTypedParam("growth")} />
      <Input
        type="number"
        min={1}
        label={t("Number of machines")}
        placeholder={t("As many as there were")}
        {...useTypedParam("machines")}
      />
    </div>
  );
}

function DraftLink({ of, rules, byDefault }: { of: Schemas["Suggestion"]; rules: Schemas["Rules"]; byDefault: Kind }) {
  const { app, resource } = of;
  const adopted = rules.kinds.filter((wanted) => wanted.adopted);
  const { kind, rule, count } = draftOf(of, adopted, byDefault);
  if (!adopted.some((wanted) => wanted.kind === kind)) {
    return <a href={href("rules", { app, kind })}>{t("To use it, an admin must first adopt the rules")}</a>;
  }
  if (of.shared && !rule) return <a href={href("rules", { app, kind })}>{t("See the rule")}</a>;
  return (
    <a class="button primary" href={href("rules", { app, kind, edit: rule ? String(rule.id) : "new", resource, count: String(count) })}>
      {t("Open in the rule editor")}
    </a>
  );
}

export function SuggestionPage({ app, resource }: Subject) {
  const targets = useTargets(app, 60).data?.targets;
  const nameOf = useMachineNames(targets);
  const rules = useRemote((signal) => loadRules({ app }, signal), { subject: [app], every: 30, name: t("the wanted rules") }).data;
  const { growth, machines } = params.value;
  const query = {
    app,
    resource,
    basis: chosenBasis(),
    growth: growth ? `${growth}%` : undefined,
    machines: machines ? Number(machines) : undefined,
  };
  const suggestion = useFigures(
    (range, signal) => body(api.GET("/rules/suggestion", { params: { query: { ...query, ...rangeQuery(range) } }, signal })),
    { ...ONLY_ON_REQUEST, subject: [app, resource], variant: [query], name: t("the suggestion") },
  );
  const byDefault = flowKind(targets);
  const rulesKnown = rules?.kinds.some(({ kind, adopted }) => adopted && kind === byDefault);
  // A count for earlier inputs must not reach the editor.
  const action = (of: Schemas["Suggestion"]) =>
    may("editor", app) && rules && targets && !suggestion.outdated && <DraftLink {...{ of, rules, byDefault }} />;
  return (
    <Page {...HISTORY_PICKER} title={t("Suggested limit for {name}", { name: resource })} app={app}>
      <Wishes />
      <Loaded of={suggestion}>{(of) => <Suggested {...{ of, rulesKnown, nameOf }} action={action(of)} />}</Loaded>
    </Page>
  );
}
