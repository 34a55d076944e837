import type { Schemas } from "../api/client";
import type { MachineNames } from "../chart/coverage";
import { ResourceName } from "../components/ResourceName";
import { givenOrder, Table } from "../components/Table";
import { OVERFLOW, resourceText } from "../metrics/measures";
import { t } from "../text/translate";
import { href, hrefInRange } from "../view/location";
import { FindingBadge } from "./Findings";
import { changeText, demandText, shareText, whenText } from "./figures";

type Row = Schemas["ReviewResource"];

const FIRST_ORDERS = { headroom: "asc", demand: "desc", change: "desc", name: "asc" } as const;
type Sort = keyof typeof FIRST_ORDERS;

const sortBy = (name: Sort) => ({ name, given: FIRST_ORDERS[name] });

export const chosenOrder = () => givenOrder(FIRST_ORDERS, "headroom");

/** Each resource's demand beside its limit. */
export function Demands({ of: { resources, apps }, withApp, nameOf }: { of: Schemas["Review"]; withApp: boolean; nameOf: MachineNames }) {
  const known = new Set(apps.filter(({ rulesKnown }) => rulesKnown).map(({ app }) => app));
  const suggest = ({ app, resource, calls }: Row, className: string) =>
    calls > 0 &&
    resource !== OVERFLOW && (
      <a class={className} href={href("suggestion", { app, resource })}>
        {t("Suggest")}
      </a>
    );
  const name = ({ app, resource, findings }: Row) => (
    <>
      {withApp && <small class="muted">{app}</small>}
      <a href={hrefInRange("resource", { app, resource })} title={resource} aria-label={resourceText(resource)}>
        <ResourceName of={resourceText(resource)} />
      </a>
      <span class="minor">
        {findings?.map((kind) => (
          <FindingBadge kind={kind} />
        ))}
      </span>
    </>
  );
  const demand = (row: Row) => (
    <>
      {demandText(row)}
      <p class="phone">{suggest(row, "")}</p>
    </>
  );
  const limit = ({ app, limit, sharedDemand }: Row) => {
    if (limit === undefined) return known.has(app) ? <span class="muted">{t("No limit")}</span> : t("Unknown");
    return (
      <>
        {limit.toLocaleString("en")}
        {sharedDemand && <p class="muted">{t("shared; demand {n}", { n: sharedDemand })}</p>}
      </>
    );
  };
  const headroom = ({ headroom, demandAtMost, sharedDemand }: Row) =>
    headroom === undefined ? (
      "–"
    ) : (
      <span class={headroom < 0 ? "block" : undefined}>{`${demandAtMost || sharedDemand ? "≥ " : ""}${shareText(headroom)}`}</span>
    );
  return (
    <Table
      name={t("Resources")}
      rows={resources}
      rowKey={(row) => `${row.app} ${row.resource}`}
      sortedBy="headroom"
      columns={[
        { title: t("Resource"), cell: name, sort: sortBy("name"), className: "main" },
        { title: t("Demand"), cell: demand, sort: sortBy("demand"), className: "number" },
        { title: t("Peak at"), cell: (row) => whenText(row) ?? "–", className: "when minor" },
        { title: t("Machine"), cell: ({ machine }) => (machine ? nameOf(machine) : "–"), className: "minor" },
        { title: t("Limit"), cell: limit, className: "number" },
        { title: t("Headroom"), cell: headroom, sort: sortBy("headroom"), className: "number" },
        { title: t("Change in demand"), cell: changeText, sort: sortBy("change"), className: "number minor" },
        { title: t("Actions"), cell: (row) => suggest(row, "button"), className: "actions minor" },
      ]}
    />
  );
}
