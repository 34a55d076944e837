import { signal } from "@preact/signals";
import { isSafeNumber, LosslessNumber, parse, stringify } from "lossless-json";
import createClient from "openapi-fetch";
import { noteServerDate } from "../view/clock";
import { iso, type Range } from "../view/location";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

/** Why a request failed. The status is 0 if Muster did not answer. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    readonly details: Partial<Schemas["ProblemDetails"]> = {},
  ) {
    super(details.detail ?? "");
  }
}

export const asProblem = (error: unknown) => (error instanceof Problem ? error : new Problem(0, { detail: String(error) }));

/** True once a response has shown that the user is no longer logged in. */
export const loginEnded = signal(false);

export const api = createClient<paths>({ baseUrl: new URL("api/v1", location.href).href, bodySerializer: stringify });

api.use({
  async onResponse({ response, schemaPath }) {
    noteServerDate(response.headers.get("Date"));
    if (response.ok) return;
    if (response.status === 401 && !schemaPath.startsWith("/session")) loginEnded.value = true;
    // An error from a proxy is not problem+json, and means that Muster did not answer.
    const ours = response.headers.get("Content-Type")?.includes("problem+json");
    throw ours ? new Problem(response.status, await response.json()) : new Problem(0, { detail: `HTTP ${response.status}` });
  },
});

/** The JSON body of a response. It throws a Problem if the request failed. */
export async function body<T>(answer: Promise<{ data?: T }>) {
  return (await answer).data as Exclude<T, string>;
}

/** Parses a number, keeping its digits in a LosslessNumber if JavaScript would round it. */
export const exactNumber = (digits: string) => (isSafeNumber(digits) ? Number(digits) : new LosslessNumber(digits));

/** Like body, but rounds no number: a rule's 64-bit flowId must be saved again unchanged. */
export async function exactBody<T>(answer: Promise<{ data?: string }>): Promise<T> {
  return parse((await answer).data ?? "", null, exactNumber) as T;
}

export const rangeQuery = ({ from, to }: Range) => ({ from: iso(from), to: iso(to) });
