import type { Schemas } from "../api/client";
import type { MachineNames } from "../chart/coverage";
import { Message } from "../components/Message";
import { Badge, Empty } from "../components/Notice";
import { Table } from "../components/Table";
import { t } from "../text/translate";
import { href, zoned } from "../view/location";
import { DataBadge } from "./DataBadge";
import { findingOf, isInDoubt, peakText } from "./figures";

type Finding = Schemas["ReviewFinding"];

export function FindingBadge({ kind }: { kind: string }) {
  const [tone, title] = findingOf(kind);
  return <Badge tone={tone}>{title}</Badge>;
}

function NoFindings({ apps }: { apps: Schemas["ReviewApp"][] }) {
  if (apps.length === 0) return <Empty title={t("No app had a machine in this range, so nothing was reviewed.")} />;
  const n = apps.filter(isInDoubt).length;
  if (n === 0) return <Empty title={t("No limit was found to be wrong in this range.")} />;
  return (
    <Empty title={t("No finding, but that does not show that the limits are right.")}>
      <p>{t("{n} {n|app was|apps were} not reviewed in full: see why below.", { n })}</p>
    </Empty>
  );
}

export function Findings({ of: { findings, findingsOmitted, apps }, nameOf }: { of: Schemas["Review"]; nameOf: MachineNames }) {
  if (findings.length === 0) return <NoFindings apps={apps} />;
  const story = (finding: Finding) => (
    <div class="finding">
      <div class="row">
        <FindingBadge kind={finding.kind} />
        <a data-fixed-range href={zoned(finding.link)}>
          <b>{`${finding.app} / ${finding.resource}`}</b>
        </a>
      </div>
      <p>
        <Message of={finding.message} />
      </p>
      <p>
        {finding.kind !== "unused" && <span class="muted">{`${t("Peak:")} ${peakText(finding, nameOf)} `}</span>}
        <DataBadge of={finding.data} />
      </p>
      <p class="phone">{action(finding)}</p>
    </div>
  );
  const action = ({ kind, app, resource, link }: Finding) => (
    <a class="button" href={kind === "unused" ? zoned(`${link}&q=${encodeURIComponent(resource)}`) : href("suggestion", { app, resource })}>
      {kind === "unused" ? t("See the rule") : t("Suggest a limit")}
    </a>
  );
  return (
    <>
      <Table
        name={t("Findings")}
        rows={findings}
        rowKey={({ app, resource, kind, ruleKind }) => JSON.stringify([app, resource, kind, ruleKind])}
        pageRows={20}
        columns={[
          { title: t("The worst first"), cell: story, className: "prose" },
          { title: t("Actions"), cell: action, className: "actions minor" },
        ]}
      />
      {findingsOmitted && <p class="muted">{t("{n} more are left out. Review one app to see them.", { n: findingsOmitted })}</p>}
    </>
  );
}
