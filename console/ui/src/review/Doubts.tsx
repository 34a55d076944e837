import type { Schemas } from "../api/client";
import { Card } from "../components/Card";
import { Message } from "../components/Message";
import { Badge } from "../components/Notice";
import { Table } from "../components/Table";
import { t } from "../text/translate";
import { href } from "../view/location";
import { DataBadge } from "./DataBadge";
import { isInDoubt } from "./figures";

type App = Schemas["ReviewApp"];

/** The apps whose findings or figures may be missing, those with unknown rules first. */
export function Doubts({ apps }: { apps: App[] }) {
  const rows = apps.filter(isInDoubt).sort((a, b) => Number(a.rulesKnown) - Number(b.rulesKnown) || a.data.stored - b.data.stored);
  if (rows.length === 0) return null;
  const why = ({ rulesKnown, data, notes }: App) => (
    <>
      {!rulesKnown && <Badge tone="warn">{t("Rules unknown")}</Badge>} <DataBadge of={data} />
      {notes?.map((note) => (
        <p>
          <Message of={note} />
        </p>
      ))}
    </>
  );
  return (
    <Card title={t("What the review may miss")} note={t("{n} of {all} {all|app|apps}", { n: rows.length, all: apps.length })}>
      <Table
        name={t("What the review may miss")}
        rows={rows}
        rowKey={({ app }) => app}
        pageRows={5}
        columns={[
          { title: t("App"), cell: ({ app }) => <a href={href("review", { app })}>{app}</a>, className: "narrow" },
          { title: t("Cause"), cell: why, className: "prose" },
        ]}
      />
    </Card>
  );
}
