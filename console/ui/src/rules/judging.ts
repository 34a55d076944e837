// The words for a canary that judges itself.
import type { Schemas } from "../api/client";
import type { Tone } from "../components/Notice";
import { duration, shortTime } from "../text/format";
import { t } from "../text/translate";
import { secondOf } from "../view/location";

export function trialText({ seconds, since }: Schemas["RuleJudging"]): string {
  return since
    ? t("The canary is being judged, until about {time}.", { time: shortTime(secondOf(since) + seconds) })
    : t("The canary will be judged for {time}, once its machines are verified.", { time: duration(seconds) });
}

export function resultOf(result: Schemas["RuleVerdict"]["result"]): { tone: Tone; text: string } {
  if (result === "passed") return { tone: "info", text: t("Canary passed") };
  if (result === "failed") return { tone: "bad", text: t("Canary failed") };
  return { tone: "warn", text: t("Canary inconclusive") };
}
