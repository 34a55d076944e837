import type { Schemas } from "../api/client";
import { Table } from "../components/Table";
import { count, milliseconds } from "../text/format";
import { t } from "../text/translate";

function Comparison({ of: { resource, canary, expected, others } }: { of: Schemas["RuleFigures"] }) {
  const name = resource ?? t("Resources that the change does not name");
  const rows = [
    { who: t("Canary"), ...canary },
    { who: t("Expected"), ...expected },
    { who: t("Others"), ...others },
  ];
  return (
    <div class="group">
      <h4>{name}</h4>
      <Table
        name={name}
        rows={rows}
        rowKey={(row) => row.who}
        columns={[
          { title: t("Machine"), cell: (row) => row.who },
          { title: t("Calls"), cell: (row) => count(row.calls), className: "number" },
          { title: t("Blocked"), cell: (row) => count(row.blocked), className: "number" },
          { title: t("Errors"), cell: (row) => count(row.failed), className: "number" },
          { title: t("Response time"), cell: (row) => (row.calls > row.blocked ? milliseconds(row.rt) : "–"), className: "number" },
        ]}
      />
    </div>
  );
}

/** The figures behind a verdict. Those of the resource that decided it come first, and the rest on request. */
export function CanaryFigures({ of }: { of?: Schemas["RuleFigures"][] | null }) {
  const [first, ...rest] = of ?? [];
  if (!first) return null;
  return (
    <div class="comparisons">
      <Comparison of={first} />
      {rest.length > 0 && (
        <details>
          <summary>{t("and {n} more", { n: rest.length })}</summary>
          {rest.map((figures) => (
            <Comparison of={figures} />
          ))}
        </details>
      )}
    </div>
  );
}
