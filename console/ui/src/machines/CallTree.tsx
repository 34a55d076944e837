import { api, body, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { may } from "../api/session";
import { Card } from "../components/Card";
import { contains, Filter } from "../components/Filter";
import { Loaded } from "../components/Loaded";
import { Empty, Notice } from "../components/Notice";
import { type Column, Table } from "../components/Table";
import { loggedName } from "../rules/rule";
import { count } from "../text/format";
import { t } from "../text/translate";
import { href, params } from "../view/location";
import { addressOf, flowKind, type Target } from "./targets";

type Call = Schemas["Call"] & { depth: number };

/** Fixed limits of Sentinel for Java. It neither protects nor logs new names beyond them. */
const [MAX_RESOURCES, MAX_CONTEXTS] = [6000, 2000];
const WARNING_SHARE = 0.8;

function withDepths(calls: Schemas["Call"][]): Call[] {
  const depths = new Map<string, number>();
  return calls.map((call) => {
    const depth = (depths.get(call.parentId) ?? -1) + 1;
    depths.set(call.id, depth);
    return { ...call, depth };
  });
}

function NearLimits({ calls }: { calls: Call[] }) {
  const contexts = calls.filter((call) => call.depth === 0).length;
  const resources = new Set(calls.filter((call) => call.depth > 0).map((call) => call.resource)).size;
  if (resources < WARNING_SHARE * MAX_RESOURCES && contexts < WARNING_SHARE * MAX_CONTEXTS) return null;
  return (
    <Notice
      tone="warn"
      title={t("{resources} of Sentinel's 6,000 resources and {contexts} of its 2,000 contexts are in use", { resources, contexts })}
    >
      <p>{t("Past either limit, new ones are neither protected nor logged. Keep ids out of resource names.")}</p>
    </Notice>
  );
}

function Calls({ target, calls }: { target: Target; calls: Call[] }) {
  const { app } = target;
  const rows = calls.filter((call) => contains(call.resource, params.value.q));
  if (calls.length === 0) return <Empty title={t("It has had no call yet. Send the service a request.")} />;
  if (rows.length === 0) return <Empty title={t("Nothing matches. Try a shorter text.")} />;
  const figure = (title: string, name: Exclude<keyof Call, "id" | "parentId" | "resource">, className = "number minor"): Column<Call> => ({
    title,
    cell: (call) => count(call[name]),
    className,
  });
  const name = ({ resource, depth }: Call) => (
    <span class="branch" style={{ "--depth": depth }}>
      {depth === 0 ? (
        resource
      ) : (
        <a href={href("machine", { app, machine: addressOf(target), resource: loggedName(resource) })}>{resource}</a>
      )}
    </span>
  );
  const addRule = ({ resource }: Call) => (
    <a class="button" href={href("rules", { app, kind: flowKind([target]), edit: "new", resource })}>
      {t("Add a rule")}
    </a>
  );
  return (
    <Table
      name={t("Call tree")}
      rows={rows}
      rowKey={(call) => call.id}
      columns={[
        { title: t("Resource"), cell: name, className: "main" },
        figure(t("Passed/s"), "passQps", "number"),
        figure(t("Blocked/s"), "blockQps", "number"),
        figure(t("Concurrent"), "threadNum"),
        figure(t("Response, ms"), "averageRt"),
        figure(t("Passed in 1 min"), "oneMinutePass"),
        figure(t("Blocked in 1 min"), "oneMinuteBlock"),
        may("editor", app) && { title: t("Actions"), cell: addRule, className: "actions" },
      ]}
    />
  );
}

export function CallTree({ target }: { target: Target }) {
  const query = { app: target.app, machine: addressOf(target) };
  const tree = useRemote(async (signal) => withDepths((await body(api.GET("/tree", { params: { query }, signal }))).calls), {
    subject: [query],
  });
  return (
    <Card title={t("Call tree")} note={t("live from the machine")} actions={<Filter label={t("Filter by name")} />}>
      <Loaded of={tree}>
        {(calls) => (
          <>
            <NearLimits calls={calls} />
            <Calls target={target} calls={calls} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
