import { expect, test } from "vitest";
import { clashRows, expiryText, groupText } from "./effects";

const until = (time: string) => ({ id: 1, at: `2001-01-01T${time}:00Z` });

test.each([
  [undefined, undefined, undefined],
  [undefined, until("01:00"), "Until 2001-01-01 01:00:00. Then: no rule"],
  [until("01:00"), until("01:00"), "The expiry stays, at 2001-01-01 01:00:00. Then: no rule"],
  [until("01:00"), until("02:00"), "Until 2001-01-01 02:00:00, in place of 2001-01-01 01:00:00. Then: no rule"],
  [until("01:00"), undefined, "Permanent: the expiry at 2001-01-01 01:00:00 ends."],
])("an expiry from %j to %j", (expiryBefore, expiryAfter, text) => expect(expiryText("flow", { expiryBefore, expiryAfter })).toBe(text));

test("a group names its first machines, and counts the rest", () => {
  const group = { name: "joining" as const, machines: ["e", "d", "c", "b", "a"], changes: [] };
  expect(groupText(group, (machine) => machine.toUpperCase())).toBe("Joining the canary: A, B, C +2");
});

test("a conflict shows what each side means, and only the fields that differ", () => {
  const base = { id: 1, resource: "a", grade: 1, count: 0.5, timeWindow: 5 };
  const [meaning, ...fields] = clashRows("degrade", {
    subject: "a",
    base,
    theirs: { ...base, grade: 0, count: 200 },
    yours: { ...base, count: 0.8 },
  });
  expect(meaning?.join("|")).toMatch(/50% of calls fail.*\|.*over 200 ms.*\|.*80% of calls fail/);
  expect(fields).toEqual([
    ["grade", "1", "0", "1"],
    ["count", "0.5", "200", "0.8"],
  ]);
  expect(clashRows("degrade", { subject: "a", base, yours: { ...base, count: 0.8 } })[0]?.[2]).toBe("no rule");
});
