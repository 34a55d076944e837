import { Badge } from "../components/Notice";
import { stateOf } from "./plan";
import type { Plan } from "./requests";

export function PlanState({ state }: { state: Plan["state"] }) {
  const [tone, text] = stateOf(state);
  return <Badge tone={tone}>{text}</Badge>;
}
