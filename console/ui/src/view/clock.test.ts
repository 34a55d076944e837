import { expect, test } from "vitest";
import { noteServerDate, now } from "./clock";

test.each([
  ["Sat, 31 Jan 2026 12:20:00 GMT", 1200],
  ["Sat, 31 Jan 2026 11:40:00 GMT", -1200],
  ["Sat, 31 Jan 2026 12:00:04 GMT", 0],
  [null, 0],
])("at noon, the Date header %s moves the clock by %d s", (header, seconds) => {
  noteServerDate(header);
  expect(now.value - Date.now() / 1000).toBe(seconds);
});
