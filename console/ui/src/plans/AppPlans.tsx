import { Notice } from "../components/Notice";
import { kindText } from "../rules/describe";
import { t } from "../text/translate";
import { PlanLink } from "./PlanLink";
import { PlanState } from "./PlanState";
import { isOpen, timeText } from "./plan";
import { usePlans } from "./requests";

/** The plans that are still to start or to end in an app. */
export function AppPlans({ app }: { app: string }) {
  const open = (usePlans(app).data ?? []).flatMap((plan) =>
    plan.parts.filter((part) => part.app === app && isOpen(plan, part)).map((part) => ({ plan, part })),
  );
  if (open.length === 0) return null;
  return (
    <Notice tone="info" title={t("Plans for this app")}>
      {open.map(({ plan, part }) => (
        <p class="row">
          <PlanState state={part.state} />
          <PlanLink name={plan.name} />
          <span>{[kindText(part.kind), timeText(plan)].join(t(", "))}</span>
        </p>
      ))}
    </Notice>
  );
}
