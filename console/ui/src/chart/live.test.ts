import { expect, test } from "vitest";
import type { Schemas } from "../api/client";
import { iso } from "../view/location";
import { type LiveSeconds, withLive, withMessage } from "./live";
import { type Answer, gridOf, incompleteRanges, statesOf, valuesOf } from "./points";

/** Four points of 2 s, each with 10 calls a second as far as it is stored. */
const stored = (provisionalFrom: number) =>
  ({
    from: iso(0),
    to: iso(8),
    times: [0, 2, 4, 6],
    points: [0, 2, 4, 6].map((start) => ({ state: start + 2 > provisionalFrom ? "provisional" : "complete" })),
    coverage: { provisionalFrom: iso(provisionalFrom) },
    series: [{ resource: "a", values: { pass: [20, 20, 20, 5], peak_pass: [12, 12, 12, 5] } }],
  }) as unknown as Answer;

const message = (passed: Record<number, number>, resource = "a", state = "provisional") =>
  ({
    times: Object.keys(passed).map(Number),
    points: Object.keys(passed).map(() => ({ state })),
    series: [{ resource, values: { pass: Object.values(passed) } }],
  }) as Schemas["Live"];
const live = (...messages: Schemas["Live"][]) => messages.reduce<LiveSeconds>(withMessage, new Map());
const drawn = (answer: Answer, measure = "pass") => valuesOf(answer, answer.series[0], measure);

const SECONDS = live(message({ 2: 1, 3: 2, 4: 3, 5: 4, 6: 5, 7: 6, 8: 7 }));

test("live seconds stand in for provisional points, and give way to stored ones", () => {
  expect(drawn(withLive(stored(5), SECONDS))).toEqual([10, 10, 3, 4, 5, 6, 7]);
  expect(drawn(withLive(stored(6), SECONDS))).toEqual([10, 10, 10, 5, 6, 7]);
  expect(drawn(withLive(stored(6), SECONDS), "peak_pass")).toEqual([12, 12, 12, 5, 6, 7]);
  expect(gridOf(withLive(stored(6), SECONDS))).toMatchObject({ from: 1, to: 9, ends: [2, 4, 6, 7, 8, 9] });
});

test("a second or a resource that no message had is not drawn, and a zero is", () => {
  expect(drawn(withLive(stored(4), live(message({ 4: 0, 6: 9 }), message({ 7: 1 }, "b"))))).toEqual([10, 10, 0, null, 9, null]);
});

test("a point that began before the live seconds is not replaced by a part of itself", () => {
  expect(drawn(withLive(stored(4), live(message({ 5: 1, 6: 2, 7: 3 }))))).toEqual([10, 10, null, 2, 3]);
});

test("a later message corrects a second", () => {
  expect(drawn(withLive(stored(6), live(message({ 6: 1, 7: 1 }), message({ 7: 8 }), message({}))))).toEqual([10, 10, 10, 1, 8]);
});

test("seconds that lack a machine are hatched, and their zeros are not drawn", () => {
  const answer = withLive(stored(6), live(message({ 6: 0, 7: 3 }, "a", "incomplete")));
  expect(drawn(answer)).toEqual([10, 10, 10, null, 3]);
  expect(incompleteRanges(gridOf(answer), statesOf(answer))).toEqual([{ from: 6, to: 8 }]);
});

test("an answer stays as it is without live seconds near its end", () => {
  const answer = stored(6);
  for (const seconds of [live(), live(message({ 1: 5 })), live(message({ 5000: 5 }))]) expect(withLive(answer, seconds)).toBe(answer);
});
