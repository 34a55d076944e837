import { actorText } from "../access/actions";
import { Figures } from "../components/Card";
import { dateTime, duration, zoneOffset } from "../text/format";
import { t } from "../text/translate";
import { secondOf } from "../view/location";
import type { Plan } from "./requests";

/** When and how a plan comes into force. */
export function PlanTerms({ of, startsNow }: { of: Plan; startsNow?: boolean }) {
  const { at, until, canaryPercent, judgeSeconds, author, reason } = of;
  const moment = (time: string) => ({ value: dateTime(time), note: zoneOffset(secondOf(time)) });
  const figures = [
    { label: t("Start time"), ...(startsNow ? { value: t("Now") } : moment(at)) },
    { label: t("Goes back"), ...(until ? moment(until) : { value: t("Not by itself") }) },
    {
      label: t("Send it to"),
      value: canaryPercent ? t("A canary: {n}% first", { n: canaryPercent }) : t("All machines"),
      note: judgeSeconds ? t("judged for {time}", { time: duration(judgeSeconds) }) : undefined,
    },
    { label: t("Who"), value: actorText(author) },
    { label: t("Reason"), value: reason || "–" },
  ];
  return <Figures plain of={figures} />;
}
