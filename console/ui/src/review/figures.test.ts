import { expect, test } from "vitest";
import { changeText, peakText, shareText } from "./figures";

test("a change that is absent is not 0, and bounds stay bounds", () => {
  const changes = [{}, { change: 0 }, { change: 0.2 }, { change: -0.1, changeAtMost: 0.35 }];
  expect(changes.map(changeText)).toEqual(["–", "0%", "+20%", "−10% … +35%"]);
});

test("a share is not rounded to nothing, nor to all", () => {
  expect([0.0001, -0.004, 0.9999, 1, -2.5].map(shareText)).toEqual(["0.1%", "−0.4%", "99.9%", "100%", "−250%"]);
});

test("a peak of older data claims neither a second nor a machine", () => {
  const peak = { demand: 90, demandAtMost: 1200, at: "2026-01-02T03:00:00Z", withinSeconds: 3600 };
  expect(peakText(peak, String)).toBe("90–1,200 calls a second, within 1 h from 2026-01-02 03:00:00");
});
