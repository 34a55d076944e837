import { expect, test } from "vitest";
import { secondOf, zone } from "../view/location";
import { amount, dateTime, duration, parseLocal, period, relative, shortTime, zoneOffset } from "./format";

test.each([
  [0, "0"],
  [0.001, "<0.01"],
  [0.126, "0.13"],
  [12.34, "12.3"],
  [99_999, "99,999"],
  [1_234_567, "1.23M"],
])("the amount %d reads %s", (value, text) => expect(amount(value)).toBe(text));

test.each([
  [59, "59 s"],
  [60, "1 min"],
  [90, "90 s"],
  [3600, "1 h"],
  [5400, "90 min"],
  [7199, "2 h"],
  [86400, "24 h"],
  [7 * 86400, "7 days"],
])("%d seconds read %s", (seconds, text) => expect(duration(seconds)).toBe(text));

test.each([
  ["11:59:50", "10 s ago"],
  ["12:00:05", "now"],
  ["12:05:00", "in 5 min"],
])("at noon, %s is %s", (time, text) => expect(relative(`2026-01-31T${time}Z`)).toBe(text));

test.each([
  ["Asia/Shanghai", "2026-01-31T20:00:00Z", "2026-02-01 04:00:00", "UTC+8"],
  ["Asia/Kolkata", "2026-01-31T20:00:00Z", "2026-02-01 01:30:00", "UTC+5:30"],
  ["America/New_York", "2026-03-08T06:59:59Z", "2026-03-08 01:59:59", "UTC−5"],
  ["America/New_York", "2026-03-08T07:00:00Z", "2026-03-08 03:00:00", "UTC−4"],
])("in %s, %s is shown and read back as %s", (name, utc, local, offset) => {
  zone.value = name;
  expect(dateTime(utc)).toBe(local);
  expect(parseLocal(local.replace(" ", "T"))).toBe(secondOf(utc));
  expect(zoneOffset(secondOf(utc))).toBe(offset);
});

test("a date is left out only where it is implied", () => {
  expect(shortTime("2026-01-31T03:00:00Z")).toBe("03:00:00");
  expect(shortTime("2026-01-30T03:00:00Z")).toBe("2026-01-30 03:00:00");
  expect(period("2026-01-30T03:00:00Z", "2026-01-30T04:00:00Z")).toBe("2026-01-30 03:00:00 – 04:00:00");
  expect(period("2026-01-30T03:00:00Z", "2026-01-31T04:00:00Z")).toBe("2026-01-30 03:00:00 – 2026-01-31 04:00:00");
});
