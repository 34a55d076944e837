import { expect, test } from "vitest";
import { Problem } from "../api/client";
import { type Attempt, canConfirm, confirmed, ontoTheirs, previewed, type Server } from "./attempt";
import type { ChangeOptions, Outcome, Wanted } from "./requests";

const version = (number: number, percent?: number) => ({ version: number, canary: percent && { percent } }) as Wanted;
const opened: Attempt = { origin: version(1), latest: version(1), rollout: { expiry: 0, canary: 0 } };
const shown = { changed: true } as Outcome;
const stale = (currentVersion: number) => new Problem(409, { currentVersion });
const undecided = new Problem(409, { currentVersion: 1, field: "expiry" });

/** Gives the answers in turn, and records the requests. */
function answering(answers: (Partial<Outcome> | Error)[], latest = version(2)): Server & { sent: ChangeOptions[] } {
  const sent: ChangeOptions[] = [];
  return {
    sent,
    since: async () => ({ latest }),
    async send(options) {
      const answer = answers[sent.push(options) - 1];
      if (answer instanceof Error) throw answer;
      return answer as Outcome;
    },
  };
}

test("a confirmation carries the version, the expiry and the canary's machines of its preview", async () => {
  const server = answering([{ changed: true, canary: { percent: 25, machines: ["m1"], others: { rules: [] } } }, shown]);
  const attempt = await previewed({ ...opened, rollout: { expiry: 300, canary: 25 } }, server);
  expect((await confirmed(attempt, "why", server)).saved).toBe("yes");
  expect(server.sent[1]).toEqual({ ifVersion: 1, expiresIn: "300s", canaryPercent: 25, canaryMachines: ["m1"], reason: "why" });
});

test("only a canary is judged", async () => {
  const server = answering([shown, shown, shown]);
  for (const canary of [25, 0, 100]) await previewed({ ...opened, rollout: { expiry: 0, canary, judge: 300 } }, server);
  expect(server.sent.map(({ judge }) => judge)).toEqual(["300s", undefined, undefined]);
});

test("a confirmation agrees to reach another app only if its preview named one", async () => {
  const server = answering([shown, shown, shown]);
  for (const reaches of [undefined, [{ ips: ["127.0.0.9"] }], [{ app: "cart" }]])
    await confirmed({ ...opened, preview: { ...shown, reaches } }, "", server);
  expect(server.sent.map(({ shared }) => shared)).toEqual([undefined, undefined, true]);
});

test("after someone else's version, a confirmation only previews again", async () => {
  const server = answering([stale(2), stale(2), shown]);
  const next = await confirmed({ ...opened, preview: shown }, "", server);
  expect(next).toMatchObject({ origin: { version: 1 }, latest: { version: 2 }, preview: shown, saved: undefined, problem: undefined });
  expect(server.sent.slice(1).map(({ dryRun }) => dryRun)).toEqual([true, true]);
});

test("when the canary's machines have changed, the new preview comes with the cause", async () => {
  const moved = stale(1);
  expect(await confirmed({ ...opened, preview: shown }, "", answering([moved, shown]))).toMatchObject({ preview: shown, problem: moved });
});

test("a change for the canary follows it when someone widens it", async () => {
  const inCanary: Attempt = { ...opened, latest: version(1, 25), rollout: { expiry: 0, canary: 25 } };
  expect((await previewed(inCanary, answering([stale(2), shown], version(2, 50)))).rollout.canary).toBe(50);
});

test("a preview gives up on rules that never stop changing", async () => {
  const server = answering(Array(100).fill(stale(9)));
  expect((await previewed(opened, server)).problem?.status).toBe(409);
  expect(server.sent).toHaveLength(5);
});

test("an expiry stays unless the user ends it, and one that has passed must be chosen anew", async () => {
  const server = answering([undecided, shown]);
  expect(await previewed(opened, server)).toMatchObject({ temporary: true, preview: shown });
  expect(server.sent[1]?.expiry).toBe("stays");
  const passed = await previewed(opened, answering([undecided, undecided]));
  expect([passed.temporary, passed.problem, canConfirm(passed)]).toEqual([true, undecided, false]);
});

test("an expiry that has ended meanwhile is no longer offered to stay", async () => {
  const editing: Attempt = { ...opened, rule: { id: 1 }, temporary: true, rollout: { expiry: "stays", canary: 0 } };
  const after = (id: number) => previewed(editing, answering([stale(2), shown], { ...version(2), reverts: [{ id, at: "" }] }));
  expect(await after(1)).toMatchObject({ temporary: true, rollout: { expiry: "stays" } });
  expect(await after(2)).toMatchObject({ temporary: false, lapsed: true, rollout: { expiry: 0 } });
});

test.each([new TypeError("Failed to fetch"), new Problem(503)])("after %s the same request is sent again", async (failure) => {
  const server = answering([failure, { changed: false, repeated: true }]);
  const unsure = await confirmed({ ...opened, preview: shown }, "", server);
  expect([unsure.saved, canConfirm(unsure)]).toEqual(["unknown", true]);
  expect((await confirmed(unsure, "", server)).saved).toBe("yes");
  expect(server.sent[1]).toEqual(server.sent[0]);
});

test.each([{ changed: false }, { changed: false, repeated: true, latest: 3 }])("the answer %j is no success", async (answer) => {
  const next = await confirmed({ ...opened, preview: shown }, "", answering([answer]));
  expect([next.saved, canConfirm(next)]).toEqual([undefined, false]);
});

test("settling a conflict edits the other editor's rule, and needs a new preview", () => {
  const preview = { conflicts: [{ subject: "a", theirs: { id: 7 } }] } as unknown as Outcome;
  const next = ontoTheirs({ ...opened, latest: version(2), preview });
  expect([next.origin.version, next.rule, canConfirm(next)]).toEqual([2, { id: 7 }, false]);
});
