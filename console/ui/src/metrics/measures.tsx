import { type Covered, exactForKnown } from "../chart/coverage";
import { type Answer, isIncomplete } from "../chart/points";
import { Figures } from "../components/Card";
import type { Column } from "../components/Table";
import { amount, count, milliseconds, percent } from "../text/format";
import { labelFor, t } from "../text/translate";

export type Measures = Record<string, number | undefined>;

export const OVERFLOW = "__overflow__";

/** The label of a resource. The sum of all resources and the overflow row have special names. */
export const resourceText = (name: string) => labelFor(name, { "": t("All resources"), [OVERFLOW]: t("Others, past the limit of names") });

/** The measures, unless their zeros only mean that nothing was collected. */
export function collected(measures: Measures | undefined, { state, collected: machines }: Covered) {
  return measures?.pass || measures?.block || measures?.success || machines > 0 || !isIncomplete(state) ? measures : undefined;
}

/** Marks a count as a lower bound if known machines may lack data. */
export const atLeast = (text: string, ...coverages: (Covered | undefined)[]) =>
  coverages.some((coverage) => coverage && isIncomplete(coverage.state) && !exactForKnown(coverage)) ? `≥ ${text}` : text;

export function Totals({ of: { series, coverage } }: { of: Answer }) {
  const measures = collected(series[0]?.total, coverage);
  if (!measures) {
    const labels = [t("Passed/s"), t("Blocked"), t("Errors"), t("Response time")];
    return <Figures of={labels.map((label) => ({ label, value: "–", note: t("nothing collected") }))} />;
  }
  const { qps = 0, peak_pass = 0, block = 0, block_ratio = 0, exception = 0, exception_ratio = 0, success, rt = 0, peak_rt = 0 } = measures;
  const share = (ratio: number) => t("{share} of calls", { share: percent(ratio) });
  const peak = (value: string) => t("peak {value}", { value });
  return (
    <Figures
      of={[
        { label: t("Passed/s"), value: atLeast(amount(qps), coverage), note: peak(count(peak_pass)) },
        { label: t("Blocked"), value: atLeast(count(block), coverage), note: share(block_ratio) },
        { label: t("Errors"), value: atLeast(count(exception), coverage), note: share(exception_ratio) },
        { label: t("Response time"), ...(success ? { value: milliseconds(rt), note: peak(milliseconds(peak_rt)) } : { value: "–" }) },
      ]}
    />
  );
}

/** The columns that all traffic tables share. A row has no measures if nothing was collected for it. */
export function measureColumns<Row extends { measures?: Measures }>(
  coverageOf: (row: Row) => Covered | undefined,
  blockedClass = "number",
): Column<Row>[] {
  const column = (title: string, name: string, format: (value: number) => string, className: string, ratio?: string): Column<Row> => ({
    title,
    className,
    sort: { name, by: (row) => row.measures?.[name] ?? -1 },
    cell: (row) => {
      const { measures } = row;
      const value = name === "rt" && !measures?.success ? undefined : measures?.[name];
      const bounded = (text: string) => (name === "rt" ? text : atLeast(text, coverageOf(row)));
      if (!value) return <span class="muted">{value === undefined ? "–" : bounded("0")}</span>;
      return (
        <>
          {ratio && <small class="muted minor">{percent(measures?.[ratio] ?? 0)} </small>}
          <span class={name}>{bounded(format(value))}</span>
        </>
      );
    },
  });
  return [
    column(t("Passed/s"), "qps", amount, "number"),
    column(t("Blocked"), "block", count, blockedClass, "block_ratio"),
    column(t("Errors"), "exception", count, "number minor", "exception_ratio"),
    column(t("Response time"), "rt", milliseconds, "number minor"),
  ];
}
