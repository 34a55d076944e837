import { api, body, rangeQuery } from "../api/client";
import type { paths } from "../api/schema";
import type { Range } from "../view/location";

type Query = Omit<paths["/series"]["get"]["parameters"]["query"], "from" | "to" | "measures"> & { measures: string[] };

export const loadSeries = (range: Range, query: Query, signal: AbortSignal) =>
  body(
    api.GET("/series", {
      params: { query: { ...query, machine: query.machine || undefined, measures: [query.measures.join()], ...rangeQuery(range) } },
      signal,
    }),
  );
