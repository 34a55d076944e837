import { expect, test } from "vitest";
import { lengthOf } from "./plan";

test("a plan's length is exact, so that saving it again does not move its end", () => {
  const at = "2026-02-01T00:00:00.250Z";
  const ends = [undefined, "2026-02-01T01:30:00.250Z", "2026-02-03T00:00:05.250Z"];
  expect(ends.map((until) => lengthOf({ at, until }))).toEqual(["", "1h30m", "2d5s"]);
});
