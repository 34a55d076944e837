import { expect, test } from "vitest";
import type { Wanted } from "./requests";
import { expiriesOf, onTrial, rolloutFor } from "./rollout";

const limit = (id: number, count: number) => ({ id, resource: `r${id}`, count });
const [soon, later] = ["2026-01-31T12:10:00Z", "2026-01-31T13:00:00Z"];
const everywhere = { id: 2, at: later };
const wanted = {
  rules: [limit(1, 9), limit(2, 1), limit(3, 1)],
  reverts: [{ id: 1, at: later, to: limit(1, 1) }, everywhere, { id: 4, at: soon, to: limit(4, 1) }],
  canary: { percent: 25, machines: ["m1"], others: { rules: [1, 2, 3, 4].map((id) => limit(id, 1)), reverts: [everywhere] } },
} as Partial<Wanted> as Wanted;

test("a rule is on trial if the canary changes or removes it", () => expect(onTrial(wanted)).toEqual([1, 4]));

test("a rule keeps its expiry, and stays in or out of the canary", () => {
  expect([[1], [2], [3], []].map((ids) => rolloutFor(wanted, ids))).toEqual([
    { expiry: "stays", canary: 25 },
    { expiry: "stays", canary: 0 },
    { expiry: 0, canary: 0 },
    { expiry: 0, canary: 0 },
  ]);
});

test("expiries name a rule that is removed for now, and keep the canary's apart", () => {
  expect(expiriesOf(wanted).map(({ subjects }) => subjects)).toEqual([["r4"], ["r1"], ["r2"]]);
});
