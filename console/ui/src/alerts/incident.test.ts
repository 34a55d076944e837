import { expect, test } from "vitest";
import { factsOf, type Incident, marksOf, stateOf, toldText } from "./incident";

const started = "2026-01-31T11:00:10Z";
const incident = (more: Partial<Incident>): Incident => ({
  ...{ id: "1", alert: "a", app: "shop", link: "", when: "block > 0", started, facts: {} },
  ...{ watch: "resources", severity: "critical", state: "firing", ...more },
});
const traffic = { from: "2026-01-31T11:00:00Z", to: started, pass: 1200, block: 30, exception: 0, rt: 12, machinePeakPass: 60 };

test("only a recovery looks like good news", () => {
  const states = ["firing", "lacks_data", "recovered", "no_data", "removed"] as const;
  expect(states.filter((state) => stateOf(incident({ state })).tone === "good")).toEqual(["recovered"]);
  expect(stateOf(incident({ state: "recovered", watch: "collection" }))).toMatchObject({ tone: "info", text: "Ended" });
});

test("news of a canary or a plan is no recovery, and never fired", () => {
  const events = ["canary-passed", "canary-failed", "canary-inconclusive", "plan-missed", "plan-failed"].map((alert) =>
    incident({ alert, watch: "change", state: "happened" }),
  );
  expect(events.map((event) => stateOf(event).tone)).toEqual(["info", "bad", "warn", "bad", "bad"]);
  expect(marksOf(events, "", "")).toEqual([]);
});

test("the facts answer the first questions", () => {
  const facts = {
    traffic,
    ...{ affected: 1, expected: 4, machines: ["shop-3"] },
    limit: { machine: "shop-3", found: true, perSecond: 60 },
    ruleChange: { kind: "flow", version: 2, time: "2026-01-31T10:58:00Z", author: "ada", reason: "The sale" },
    arrivals: { count: 1, latest: "shop-4", time: "2026-01-31T10:59:00Z" },
  };
  expect(factsOf(incident({ facts }))).toEqual([
    "30 blocked, 1,200 passed in 10 s.",
    "On 1 of 4 machines (shop-3).",
    "The limit on shop-3 was 60 a second.",
    "ada changed the rules at 10:58:00: Flow v2 (The sale).",
    "1 machine had just joined, the latest shop-4 at 10:59:00.",
  ]);
});

test("partial counts are lower bounds, and say nothing if they are zero", () => {
  const said = (more: object) => factsOf(incident({ facts: { traffic: { ...traffic, pass: 0, ...more } } }));
  expect(said({ partial: true })).toEqual(["at least 30 blocked in 10 s."]);
  expect(said({ partial: true, block: 0 })).toEqual([]);
  expect(said({ block: 0 })).toEqual(["No call in 10 s."]);
});

test("a receiver is named with what it was not told", () => {
  expect(toldText(incident({ state: "recovered", told: { a: "recovered", b: "firing" } }))).toBe("Told: a, b (not of its end).");
  expect(toldText(incident({ state: "recovered", missed: true }))).toContain("nobody was told");
});

test("a chart has the marks of its own resource and machine, and those of the whole app", () => {
  const all = [
    incident({ resource: "buy" }),
    incident({ machine: "m:1", state: "no_data", ended: "2026-01-31T11:05:00Z" }),
    incident({ watch: "app" }),
  ];
  const texts = (resource: string, machine: string) => marksOf(all, resource, machine).map(({ text }) => text);
  expect(texts("", "")).toEqual(["a fired: buy (Firing)", "a fired: m:1 (No data, 11:05:00)", "a fired: The whole app (Firing)"]);
  expect(texts("sell", "m:2")).toEqual(["a fired: The whole app (Firing)"]);
  expect(marksOf(all, "", "").map(({ time, until = 0 }) => until - time)).toEqual([Infinity, 290, Infinity]);
});
