import { expect, test } from "vitest";
import type { Schemas } from "../api/client";
import { iso } from "../view/location";
import { reasonsIn } from "./coverage";

const coverage = {
  missing: [
    { machine: "a", from: iso(0), to: iso(5), cause: "too_late" },
    { machine: "a", from: iso(5), to: iso(10), cause: "too_late" },
    { machine: "b", from: iso(10), to: iso(20), cause: "new_cause" },
    { from: iso(15), to: iso(20), cause: "not_listening" },
  ],
} as Schemas["Coverage"];

test("each reason that overlaps the range is given once", () => {
  expect(reasonsIn(coverage, { from: 0, to: 10 }, (address) => `host-${address}`)).toEqual(["host-a: the data came too late"]);
});

test("a machine has its own reasons and those of the whole app", () => {
  expect(reasonsIn(coverage, { from: 0, to: 20 }, undefined, "b")).toEqual(["b: new_cause", "Muster may have missed a heartbeat"]);
});
