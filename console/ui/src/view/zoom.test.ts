import { expect, test } from "vitest";
import { liveSpan, range, secondOf } from "./location";
import { pan, zoomOut, zoomTo } from "./zoom";

const NOON = secondOf("2026-01-31T12:00:00Z");
const secondsAgo = () => [NOON - range.value.from, NOON - range.value.to];

test("zooming in stops at ten seconds", () => {
  zoomTo(NOON - 100, 1);
  expect(secondsAgo()).toEqual([105, 95]);
});

test("zooming out doubles a live range, which stays live", () => {
  zoomOut();
  expect(liveSpan.value).toBe(1800);
});

test("zooming out doubles a fixed range around its centre", () => {
  zoomTo(NOON - 1000, 100);
  zoomOut();
  expect(secondsAgo()).toEqual([1100, 900]);
});

test("panning moves by half the range, and never into the future", () => {
  pan(-1);
  expect(secondsAgo()).toEqual([1350, 450]);
  pan(1);
  pan(1);
  expect(secondsAgo()).toEqual([900, 0]);
});
