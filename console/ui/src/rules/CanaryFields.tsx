import { Select } from "../components/fields";
import { duration } from "../text/format";
import { t } from "../text/translate";
import { isCanary, type Rollout } from "./attempt";

const SHARES = [1, 5, 10, 25, 50, 75];
const TRIALS = [15, 60, 300, 900, 1800, 3600];

type Canary = Pick<Rollout, "canary" | "judge" | "at">;

interface Props {
  value: Canary;
  /** The percentage that stands for all machines. */
  all?: number;
  /** That of a canary which is under way. */
  present?: number;
  onChange: (choice: Partial<Canary>) => void;
}

/** Chooses a canary, and whether it judges itself. */
export function CanaryFields({ value: { canary, judge = 0, at }, all = 0, present = 0, onChange }: Props) {
  const shares = [...new Set([...SHARES, canary, present])].filter(isCanary).sort((a, b) => a - b);
  const hint = at === undefined ? !judge && t("The others get it when you promote it.") : t("Its machines are chosen at the start.");
  return (
    <>
      <Select
        label={t("Send it to")}
        hint={(isCanary(canary) && hint) || undefined}
        value={canary}
        choices={[[all, t("All machines")], ...shares.map((n) => [n, t("A canary: {n}% first", { n })] as const)]}
        onChange={(canary) => onChange({ canary })}
      />
      {isCanary(canary) && (
        <Select
          label={t("Judge the canary")}
          hint={judge ? t("Muster then promotes or aborts it, or leaves it to a person.") : undefined}
          value={judge}
          choices={[[0, t("No: a person decides")], ...TRIALS.map((n) => [n, t("For {time}", { time: duration(n) })] as const)]}
          onChange={(judge) => onChange({ judge })}
        />
      )}
    </>
  );
}
