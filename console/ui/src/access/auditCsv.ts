import { api } from "../api/client";
import type { paths } from "../api/schema";

export type AuditQuery = NonNullable<paths["/audit"]["get"]["parameters"]["query"]>;

/** An entry can hold two whole lists of rules, so a page is smaller than the API allows. */
const PAGE_ROWS = 200;
/** Excel reads a file as UTF-8 only if it starts with this. */
const BOM = "\uFEFF";

/** Every entry that matches, as one CSV file. It throws if any page fails, so a file is never cut short. */
export async function auditCsv(query: AuditQuery): Promise<Blob> {
  const parts = [BOM];
  let cursor: string | undefined;
  do {
    const params = { query: { ...query, cursor, limit: PAGE_ROWS, format: "csv" as const } };
    const { data = "", response } = await api.GET("/audit", { params, parseAs: "text" });
    parts.push(cursor ? data.slice(data.indexOf("\n") + 1) : data);
    cursor = response.headers.get("Muster-Next") || undefined;
  } while (cursor);
  return new Blob(parts, { type: "text/csv" });
}
