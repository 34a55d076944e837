import { actorText } from "../access/actions";
import { mayAnywhere } from "../api/session";
import { Loaded } from "../components/Loaded";
import { Message } from "../components/Message";
import { Empty, Notice } from "../components/Notice";
import { Table } from "../components/Table";
import { someOf } from "../rules/effects";
import { Page } from "../shell/Page";
import { t } from "../text/translate";
import { href, hrefWith, navigate, params, setParams } from "../view/location";
import { PlanEditor } from "./PlanEditor";
import { PlanLink } from "./PlanLink";
import { PlanPage } from "./PlanPage";
import { PlanState } from "./PlanState";
import { nextText, timeText, wentWrong } from "./plan";
import { type Plan, usePlans } from "./requests";

const appsOf = (parts: Plan["parts"]) => someOf([...new Set(parts.map(({ app }) => app))]);

function Failures({ plans }: { plans: Plan[] }) {
  const failures = plans.map(({ name, parts }) => ({ name, parts: parts.filter(wentWrong) })).filter(({ parts }) => parts.length > 0);
  if (failures.length === 0) return null;
  return (
    <Notice tone="bad" title={t("{n} {n|plan was|plans were} missed, or failed", { n: failures.length })}>
      {failures.map(({ name, parts }) => (
        <p>
          <PlanLink name={name} />
          {t(" ({text})", { text: appsOf(parts) })} <Message of={parts[0]?.cause} />
        </p>
      ))}
    </Notice>
  );
}

function Plans({ plans }: { plans: Plan[] }) {
  if (plans.length === 0) {
    return (
      <Empty title={t("There is no plan.")}>
        <p>{t("A plan changes the limits of many apps together, at a set time, and can put them back by itself.")}</p>
      </Empty>
    );
  }
  const time = (plan: Plan) => (
    <>
      {timeText(plan)}
      <p class="muted">{nextText(plan)}</p>
    </>
  );
  const name = (plan: Plan) => (
    <>
      <PlanLink name={plan.name} />
      <p class="muted">{plan.reason}</p>
      <div class="phone">{time(plan)}</div>
    </>
  );
  return (
    <>
      <Failures plans={plans} />
      <Table
        name={t("Plans")}
        rows={plans}
        rowKey={(plan) => plan.name}
        columns={[
          { title: t("State"), cell: (plan) => <PlanState state={plan.state} />, className: "narrow" },
          { title: t("Name"), cell: name, className: "prose" },
          { title: t("Apps"), cell: (plan) => appsOf(plan.parts), className: "prose" },
          { title: t("Time"), cell: time, className: "when minor" },
          { title: t("Who"), cell: (plan) => actorText(plan.author), className: "minor" },
        ]}
      />
    </>
  );
}

function PlanList() {
  const plans = usePlans();
  const mayAdd = mayAnywhere("editor");
  const add = mayAdd && (
    <a class="button primary" href={hrefWith({ add: "1" })}>
      {t("New plan")}
    </a>
  );
  const close = () => setParams({ add: undefined });
  const show = (plan: string) => {
    close();
    navigate(href("plans", { plan }));
  };
  return (
    <Page title={t("Plans")} actions={add}>
      <Loaded of={plans}>{(loaded) => <Plans plans={loaded} />}</Loaded>
      {mayAdd && params.value.add && <PlanEditor onClose={close} onSaved={show} />}
    </Page>
  );
}

export function PlansPage() {
  const { plan } = params.value;
  return plan ? <PlanPage key={plan} name={plan} /> : <PlanList />;
}
