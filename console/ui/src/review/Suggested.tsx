import type { ComponentChildren } from "preact";
import type { Schemas } from "../api/client";
import type { MachineNames } from "../chart/coverage";
import { Card, Figures } from "../components/Card";
import { Message } from "../components/Message";
import { Notice } from "../components/Notice";
import { Estimate } from "../rules/Replay";
import { count, period } from "../text/format";
import { t } from "../text/translate";
import { DataBadge } from "./DataBadge";
import { changeText, peakText } from "./figures";

type Suggestion = Schemas["Suggestion"];

const times = (factor: number) => `× ${Number(factor.toFixed(2))}`;

function Steps({ of, nameOf }: { of: Suggestion; nameOf: MachineNames }) {
  const { base, leftOut, growth, machinesThen, machines, margin } = of;
  const steps: ([label: string, value: string, note: string] | false | undefined)[] = [
    leftOut && [t("Spike, left out"), "", peakText(leftOut, nameOf)],
    [of.basis === "highest" ? t("Highest second") : t("Ordinary peak"), count(base.demandAtMost ?? base.demand), peakText(base, nameOf)],
    [t("Growth"), times(1 + growth), changeText({ change: growth })],
    !of.shared && [
      t("Number of machines"),
      times(machines === machinesThen ? 1 : machinesThen / machines),
      t("{before} then, {n} to come", { before: machinesThen, n: machines }),
    ],
    [t("Margin"), times(margin), t("for bursts within a second")],
    [t("Suggested limit"), `= ${count(of.count)}`, t("rounded up")],
  ];
  return (
    <dl class="steps">
      {steps.map(
        (step) =>
          step && (
            <div>
              <dt>{step[0]}</dt>
              <dd class="number">
                <b>{step[1]}</b>
              </dd>
              <dd class="muted">{step[2]}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

interface Props {
  of: Suggestion;
  /** Without it, an absent limit may only be unknown. */
  rulesKnown?: boolean;
  nameOf: MachineNames;
  /** The one thing that can be done with it. */
  action: ComponentChildren;
}

/** A suggested count, how it came about, and what speaks against it. */
export function Suggested({ of, rulesKnown, nameOf, action }: Props) {
  const { limit, replay, strain, notes } = of;
  const unit = of.shared ? t("a second, for all machines together") : t("a second, on each machine");
  const inForce =
    limit === undefined ? { value: rulesKnown ? t("No limit") : t("None known") } : { value: limit.toLocaleString("en"), note: unit };
  return (
    <>
      <Figures
        of={[
          { label: t("Suggested limit"), value: count(of.count), note: unit },
          { label: t("Limit in force"), ...inForce },
        ]}
      />
      <Notice tone="warn" title={t("This is only a draft")} actions={action}>
        <ul class="bullets">
          {notes.map((note) => (
            <li>
              <Message of={note} />
            </li>
          ))}
        </ul>
      </Notice>
      {strain?.map(({ measure, message, from, to }) => (
        <Notice tone="warn" title={measure === "rt" ? t("It slowed down under load") : t("It failed more under load")}>
          <p>
            <Message of={message} /> <span class="muted">{t(" ({text})", { text: period(from, to) })}</span>
          </p>
        </Notice>
      ))}
      <div class="pair">
        <Card title={t("How it came about")} note={<DataBadge of={of.data} />}>
          <Steps of={of} nameOf={nameOf} />
        </Card>
        <Card title={t("Replay")} note={replay && period(replay.from, replay.to)}>
          {replay ? (
            <>
              <p class="muted">{t("An estimate for this time only, on the traffic and the machines as they were.")}</p>
              <Estimate of={replay} nameOf={nameOf} />
            </>
          ) : (
            <p>
              <b>{t("There is no replay:")}</b> <Message of={of.noReplay} />
            </p>
          )}
        </Card>
      </div>
    </>
  );
}
