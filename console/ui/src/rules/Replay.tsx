import { useState } from "preact/hooks";
import { api, body, rangeQuery, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { Completeness, type MachineNames } from "../chart/coverage";
import { Select } from "../components/fields";
import { Loaded } from "../components/Loaded";
import { Table } from "../components/Table";
import { count, duration, percent, period } from "../text/format";
import { t } from "../text/translate";
import { serverNow } from "../view/clock";
import { range } from "../view/location";
import { isPlainLimit, type Rule, type RuleSet } from "./rule";

const SPANS = [3600, 6 * 3600, 86400];
const MAX_ROWS = 5;

export function Estimate({ of, nameOf }: { of: Schemas["RuleReplay"]; nameOf: MachineNames }) {
  const { calls, rejected, blocked } = of.total;
  if (calls === 0) return <p>{t("No call of this resource was logged in that time. Check its name, or try a longer range.")}</p>;
  return (
    <>
      <p>
        <b>
          {t("It would have rejected about {rejected} of {calls} calls ({share}).", { rejected, calls, share: percent(rejected / calls) })}
        </b>{" "}
        {t("The rules then in force blocked {blocked}.", { blocked })} <Completeness {...of.coverage} />
      </p>
      <Table
        name={t("Replay")}
        rows={of.machines.toSorted((a, b) => b.rejected - a.rejected || b.peak - a.peak).slice(0, MAX_ROWS)}
        rowKey={(row) => row.machine}
        columns={[
          { title: t("Machine"), cell: (row) => nameOf(row.machine) },
          { title: t("Peak/s"), cell: (row) => count(row.peak), className: "number" },
          { title: t("Blocked then"), cell: (row) => count(row.blocked), className: "number" },
          { title: t("Would reject"), cell: (row) => count(row.rejected), className: "number" },
          { title: t("Seconds over"), cell: (row) => count(row.secondsOver), className: "number minor" },
        ]}
      />
      {of.machines.length > MAX_ROWS && <p class="muted">{t("and {n} more", { n: of.machines.length - MAX_ROWS })}</p>}
    </>
  );
}

function LimitReplay({ ruleSet, rule, nameOf }: { ruleSet: RuleSet; rule: Rule; nameOf: MachineNames }) {
  const [viewed] = useState(range.peek());
  const [span, setSpan] = useState(0);
  const replay = useRemote(
    (signal) =>
      body(
        api.POST("/rules/replay", {
          params: { query: ruleSet },
          body: { rule, ...rangeQuery(span ? { from: serverNow() - span, to: serverNow() } : viewed) },
          signal,
        }),
      ),
    { subject: [rule], variant: [span], every: Infinity },
  );
  const choices = [
    [0, period(viewed.from, viewed.to)] as const,
    ...SPANS.map((seconds) => [seconds, t("Last {time}", { time: duration(seconds) })] as const),
  ];
  return (
    <section class="stack" aria-label={t("Replay")}>
      <div class="row">
        <h3>{t("Replay")}</h3>
        <span class="muted grow">{t("an estimate, from the logged seconds")}</span>
        <Select hideLabel label={t("Replay over")} value={span} choices={choices} onChange={setSpan} />
      </div>
      <Loaded of={replay}>{(estimate) => <Estimate of={estimate} nameOf={nameOf} />}</Loaded>
    </section>
  );
}

/** What a limit would have rejected. */
export function Replay(props: { ruleSet: RuleSet; rule: Rule; nameOf: MachineNames }) {
  if (props.ruleSet.kind === "flow" && isPlainLimit(props.rule) && !props.rule.controlBehavior) return <LimitReplay {...props} />;
  return <p class="muted">{t("There is no replay: the log can tell only what a plain flow limit by QPS would have rejected.")}</p>;
}
