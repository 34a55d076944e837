import { useRemote } from "../api/remote";
import { Card } from "../components/Card";
import { Loaded } from "../components/Loaded";
import { Message } from "../components/Message";
import { Badge, Notice } from "../components/Notice";
import { Table } from "../components/Table";
import { someOf } from "../rules/effects";
import { trialText } from "../rules/judging";
import { Page } from "../shell/Page";
import { shortTime } from "../text/format";
import { t } from "../text/translate";
import { href } from "../view/location";
import { PlanActions } from "./PlanActions";
import { PlanDiff } from "./PlanDiff";
import { PlanState } from "./PlanState";
import { PlanTerms } from "./PlanTerms";
import { nextText, partText, wentWrong } from "./plan";
import { loadPlan, type Part, type Plan } from "./requests";

function Progress({ of: { state, status } }: { of: Part }) {
  if (!status) return null;
  const { changed, wanted, latest, verified, expected, canary, trial } = status;
  return (
    <div class="row">
      <Badge tone={state !== "started" ? "quiet" : wanted === changed ? "good" : "warn"}>
        {t("Its changes that are still wanted: {wanted} of {n}", { wanted, n: changed })}
      </Badge>
      <Badge tone={expected > 0 && verified === expected ? "good" : "warn"}>
        {t("Version {version}: {verified} of {expected} verified", { version: latest, verified, expected })}
      </Badge>
      {canary && <span>{trial ? trialText(trial) : t("A canary waits for a person to promote or abort it.")}</span>}
    </div>
  );
}

function Status({ parts }: { parts: Part[] }) {
  const what = (part: Part) => <a href={href("rules", { app: part.app, kind: part.kind })}>{partText(part)}</a>;
  const detail = (part: Part) =>
    (part.cause || part.status) && (
      <>
        {part.cause && (
          <p>
            <b>{t("Cause:")}</b> <Message of={part.cause} />
          </p>
        )}
        <Progress of={part} />
      </>
    );
  return (
    <Table
      name={t("State")}
      rows={parts}
      rowKey={partText}
      detail={detail}
      columns={[
        { title: t("State"), cell: (part) => <PlanState state={part.state} />, className: "narrow" },
        { title: t("Rules"), cell: what, className: "prose" },
        parts.some(({ time }) => time) && { title: t("Time"), cell: ({ time }) => time && shortTime(time), className: "when narrow" },
      ]}
    />
  );
}

function Details({ plan }: { plan: Plan }) {
  const wrong = plan.parts.filter(wentWrong).map(({ app }) => app);
  const doomed = plan.parts.filter(({ state, cause }) => state === "scheduled" && cause).map(({ app }) => app);
  return (
    <>
      <div class="row">
        <PlanState state={plan.state} />
        <span class="grow">{nextText(plan)}</span>
        <PlanActions plan={plan} />
      </div>
      {wrong.length > 0 && <Notice tone="bad" title={t("It did not change the rules of {names}", { names: someOf(wrong) })} />}
      {doomed.length > 0 && <Notice tone="warn" title={t("As things are, it would fail in {names}", { names: someOf(doomed) })} />}
      {plan.uncopied && (
        <Notice tone="warn" title={t("Not yet copied to the store")}>
          <p>{t("The plan is saved, but could be lost with the coordinator's data.")}</p>
        </Notice>
      )}
      <PlanTerms of={plan} />
      <div class="pair">
        <Card title={t("State")}>
          <Status parts={plan.parts} />
        </Card>
        <Card title={t("What changes")} note={plan.state === "scheduled" && t("compared with the rules as they are now")}>
          <PlanDiff parts={plan.parts} />
        </Card>
      </div>
    </>
  );
}

export function PlanPage({ name }: { name: string }) {
  const plan = useRemote((signal) => loadPlan(name, signal), { subject: [name] });
  return (
    <Page title={`${t("Plan:")} ${name}`} actions={<a href={href("plans")}>{t("All plans")}</a>}>
      <Loaded of={plan}>{(loaded) => <Details plan={loaded} />}</Loaded>
    </Page>
  );
}
