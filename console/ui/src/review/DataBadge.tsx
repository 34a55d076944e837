import type { Schemas } from "../api/client";
import { CoverageBadge } from "../chart/coverage";
import { t } from "../text/translate";
import { shareText, usableText } from "./figures";

/** How much data lies behind a finding or a suggestion. */
export function DataBadge({ of }: { of: Schemas["ReviewData"] }) {
  const stored = t("{share} stored", { share: shareText(of.stored) });
  return (
    <>
      <CoverageBadge state={of.state} incomplete={of.stored < 1 ? stored : t("Incomplete")} />{" "}
      <span class="muted">{[of.state !== "incomplete" && of.stored < 0.99 && stored, usableText(of)].filter(Boolean).join(t(", "))}</span>
    </>
  );
}
