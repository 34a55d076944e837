// The rows of a plan's form, and the parts that they stand for.
import type { Schemas } from "../api/client";
import type { Kind, Rule } from "../rules/rule";
import { t } from "../text/translate";
import type { Part } from "./requests";

export interface Row {
  app: string;
  resource: string;
  /** As typed. */
  count: string;
  /** For a row of a saved plan: the whole rule, of which only the count can change. */
  saved?: { kind: Kind; rule: Rule };
}

export const BLANK: Row = { app: "", resource: "", count: "" };

export const isBlank = ({ resource, count }: Row) => !resource.trim() && !count.trim();

/** A spreadsheet quotes a cell that has a quotation mark. */
const unquoted = (cell: string) => (/^".*"$/.test(cell) ? cell.slice(1, -1).replaceAll('""', '"') : cell);

/** Reads lines of app, resource and count, with tabs between. Only blank lines and a heading are dropped: a bad line stays, to be mended. */
export function pastedRows(text: string): Row[] {
  const lines = text.split(/\r\n?|\n/).filter((line) => line.trim());
  const rows = lines.map((line) => {
    const [app = "", resource = "", ...rest] = line.split("\t").map((cell) => unquoted(cell.trim()));
    const count = rest.join(" ").trim();
    return { app, resource, count: /^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/.test(count) ? count.replaceAll(",", "") : count };
  });
  const hasHeading = /^(app|application|应用|应用名)$/i.test(rows[0]?.app ?? "") && !/\d/.test(rows[0]?.count ?? "");
  return hasHeading ? rows.slice(1) : rows;
}

export interface Mistake {
  /** An index of the rows. */
  row: number;
  field: "app" | "resource" | "count";
  text: string;
}

/** The first mistake that needs no node to be found. An empty count must never be sent, since 0 blocks every call. */
export function mistakeIn(rows: Row[]): Mistake | undefined {
  const seen = new Set<string>();
  for (const [row, entry] of rows.entries()) {
    const [app, resource] = [entry.app.trim(), entry.resource.trim()];
    if (isBlank(entry)) continue;
    if (!app) return { row, field: "app", text: t("Name the app.") };
    if (!resource) return { row, field: "resource", text: t("Name the resource.") };
    if (!/^\d+(\.\d+)?$/.test(entry.count.trim())) return { row, field: "count", text: t("Give a number, 0 or more.") };
    if (entry.saved) continue;
    if (seen.has(`${app}\t${resource}`)) return { row, field: "resource", text: t("An earlier row has this resource too.") };
    seen.add(`${app}\t${resource}`);
  }
  return undefined;
}

const hasCount = (rule: Rule) => typeof rule.count === "number";

export const rowsOf = (parts: Part[]): Row[] =>
  parts.flatMap(({ app, kind, set }) =>
    (set ?? [])
      .filter(hasCount)
      .map((rule) => ({ app, resource: String(rule.resource), count: String(rule.count), saved: { kind: kind as Kind, rule } })),
  );

/** A part to send, and the index of the row behind each of its first rules. */
export interface Drafted {
  part: Schemas["PlanDraft"];
  rows: number[];
}

/** One part for each app and kind. What the saved parts do besides setting counts is kept. */
export function draftsOf(rows: Row[], saved: Part[] = []): Drafted[] {
  const drafts = new Map<string, Drafted>();
  const add = (app: string, kind: Kind, set: Rule[], row: number[], unset?: Rule[] | null) => {
    const before = drafts.get(`${kind} ${app}`);
    const part = { app, kind, set: [...(before?.part.set ?? []), ...set], unset: unset ?? undefined };
    if (part.set.length > 0 || unset?.length) drafts.set(`${kind} ${app}`, { part, rows: [...(before?.rows ?? []), ...row] });
  };
  for (const [i, row] of rows.entries()) {
    const { kind, rule } = row.saved ?? { kind: "flow", rule: { resource: row.resource.trim() } };
    if (!isBlank(row)) add(row.app.trim(), kind, [{ ...rule, count: Number(row.count) }], [i]);
  }
  for (const { app, kind, set, unset } of saved) add(app, kind as Kind, set?.filter((rule) => !hasCount(rule)) ?? [], [], unset);
  return [...drafts.values()];
}

/** Where a refusal points. One of a whole part points at the app of its first row. */
export function placeOf(
  drafts: Drafted[],
  { part = 0, rule, field }: Partial<Schemas["ProblemDetails"]>,
): Omit<Mistake, "text"> | undefined {
  const row = drafts[part - 1]?.rows[(rule ?? 1) - 1];
  if (row === undefined) return undefined;
  return { row, field: rule === undefined ? "app" : field === "count" ? "count" : "resource" };
}
