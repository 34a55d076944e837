import { Fragment } from "preact";
import { useState } from "preact/hooks";
import { api, body } from "../api/client";
import { useRemote } from "../api/remote";
import { may } from "../api/session";
import type { MachineNames } from "../chart/coverage";
import { Card } from "../components/Card";
import { Filter } from "../components/Filter";
import { Badge, Notice } from "../components/Notice";
import { shortTime } from "../text/format";
import { t } from "../text/translate";
import { hrefWith, params, setParams } from "../view/location";
import { sendingRules } from "./change";
import { Editor } from "./Editor";
import { History } from "./History";
import { Publication } from "./Publication";
import { ReviewDialog } from "./Review";
import { RolloutNotices } from "./RolloutNotices";
import { RuleList } from "./RuleList";
import { rollBack, type Wanted } from "./requests";
import { edited, limitRule, type Rule, type RuleSet } from "./rule";

interface Props {
  ruleSet: RuleSet;
  wanted: Wanted;
  nameOf: MachineNames;
}

const MAX_ROWS_WITHOUT_FILTER = 8;

const close = () => setParams({ edit: undefined, remove: undefined, rollback: undefined, resource: undefined, count: undefined });

/** The dialog that the URL asks for. `edit` is a rule's id, "new", or "limit" for the rule that limits the resource. `count` is a draft's. */
function DialogFromUrl({ ruleSet, wanted, nameOf, resource }: Props & { resource: string }) {
  const { edit, remove, rollback } = params.value;
  const count = Number(params.value.count) > 0 ? Number(params.value.count) : undefined;
  const id = edit ?? remove;
  const [rule] = useState(
    edit === "limit" ? limitRule(wanted.rules, resource) : wanted.rules.find((candidate) => String(candidate.id) === id),
  );
  const shared = { ruleSet, wanted, nameOf, onClose: close };
  if (rollback)
    return (
      <ReviewDialog
        {...shared}
        title={t("Roll back to {n}", { n: rollback })}
        send={(options) => rollBack(ruleSet, { ...options, to: Number(rollback) })}
      />
    );
  if (!id) return null;
  if (edit && (rule || edit === "new" || edit === "limit")) return <Editor {...shared} rule={rule} resource={resource} count={count} />;
  if (!rule) return <Notice tone="warn" title={t("The rule in this link is gone. The history shows who removed it.")} />;
  return (
    <ReviewDialog
      {...shared}
      schedulable
      title={t("Remove a rule")}
      rule={rule}
      send={sendingRules(ruleSet, ({ origin, rule }) => ({ rules: edited(origin.rules, rule, undefined) }))}
    />
  );
}

/** Links name a resource as the metrics do, and a rule needs the name that the service uses. */
function DialogWithRealName(props: Props & { logged: string }) {
  const query = { app: props.ruleSet.app, logged: props.logged };
  const name = useRemote((signal) => body(api.GET("/rules/resource", { params: { query }, signal })), {
    subject: [query],
    every: Infinity,
    name: t("the resource's real name"),
  });
  return (name.data || name.problem) && <DialogFromUrl {...props} resource={name.data?.resource ?? props.logged} />;
}

/** The wanted rules of one kind, with their state on each machine and their history. */
export function Adopted(props: Props) {
  const { ruleSet, wanted } = props;
  const { edit, remove, rollback, q, resource = "" } = params.value;
  const mayEdit = may("editor", ruleSet.app);
  const expiry = (rule: Rule) => {
    const revert = wanted.reverts?.find(({ id }) => id === rule.id);
    return revert && <Badge tone="info">{t("until {time}", { time: shortTime(revert.at) })}</Badge>;
  };
  const actions = (rule: Rule) => (
    <>
      <a class="button" href={hrefWith({ edit: String(rule.id) })}>
        {t("Edit")}
      </a>
      <a class="button" href={hrefWith({ remove: String(rule.id) })}>
        {t("Remove")}
      </a>
    </>
  );
  const tools = (
    <>
      {(q || wanted.rules.length > MAX_ROWS_WITHOUT_FILTER) && <Filter label={t("Filter by name")} />}
      {mayEdit && (
        <a class="button primary" href={hrefWith({ edit: "new" })}>
          {t("Add a rule")}
        </a>
      )}
    </>
  );
  return (
    <>
      {mayEdit && (
        <Fragment key={[edit, remove, rollback].join()}>
          {resource.includes("_") ? <DialogWithRealName {...props} logged={resource} /> : <DialogFromUrl {...props} resource={resource} />}
        </Fragment>
      )}
      <RolloutNotices {...props} />
      <Card title={t("Wanted rules")} note={t("version {n}", { n: wanted.version })} actions={tools}>
        <RuleList ruleSet={ruleSet} rules={wanted.rules} remark={expiry} actions={mayEdit && actions} />
      </Card>
      <div class="pair">
        <Publication {...props} />
        <History {...props} />
      </div>
    </>
  );
}
