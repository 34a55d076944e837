import { expect, test } from "vitest";
import type { Part } from "./requests";
import { BLANK, draftsOf, mistakeIn, pastedRows, placeOf, rowsOf } from "./rows";

const row = (app: string, resource: string, count: string) => ({ app, resource, count });

test("a spreadsheet's lines become rows, without its heading and blank lines", () => {
  const text = '应用\t资源\t阈值\r\nshop\tGET /a b \t1,200\t\r\n\t\t\r\npay\t"say(""hi"")"\t0.5\r\n';
  expect(pastedRows(text)).toEqual([row("shop", "GET /a b", "1200"), row("pay", 'say("hi")', "0.5")]);
});

test.each(["shop\ta", "shop\ta\t", "shop\ta\tmany", "shop\ta\t1,5", "shop\ta\t0,500", "shop\ta\t100\t200", "shop\ta\t-1"])(
  "the line %j is kept, and its count is a mistake",
  (line) => expect(mistakeIn(pastedRows(line))).toMatchObject({ row: 0, field: "count" }),
);

test("a missing name and a repeated resource are mistakes, and a blank row is none", () => {
  expect(mistakeIn([BLANK, row("", "a", "1")])).toMatchObject({ row: 1, field: "app" });
  expect(mistakeIn([row("shop", "a", "1"), row("pay", "a", "1"), row("shop ", "a", "2")])).toMatchObject({ row: 2, field: "resource" });
  expect(mistakeIn([row("shop", "a", "0"), row("shop", "", "")])).toBeUndefined();
});

test("rows become one part for each app, and a refusal finds its row", () => {
  const drafts = draftsOf([row("shop", "a", "1"), BLANK, row("pay", "b", "2"), row("shop", "c", "3")]);
  expect(drafts.map(({ part }) => [part.app, part.set?.map(({ count }) => count)])).toEqual([
    ["shop", [1, 3]],
    ["pay", [2]],
  ]);
  expect(placeOf(drafts, { part: 1, rule: 2, field: "count" })).toEqual({ row: 3, field: "count" });
  expect(placeOf(drafts, { part: 2 })).toEqual({ row: 2, field: "app" });
  expect(placeOf(drafts, {})).toBeUndefined();
});

test("a saved plan keeps all but its counts", () => {
  const parts: Part[] = [
    { app: "shop", kind: "degrade", state: "scheduled", set: [{ resource: "a", count: 5, grade: 2 }], unset: [{ resource: "b" }] },
    { app: "shop", kind: "system", state: "scheduled", set: [{ qps: 9 }] },
  ];
  const rows = rowsOf(parts).map((saved) => ({ ...saved, count: "7" }));
  expect(draftsOf(rows, parts).map(({ part }) => part)).toEqual([
    { app: "shop", kind: "degrade", set: [{ resource: "a", count: 7, grade: 2 }], unset: [{ resource: "b" }] },
    { app: "shop", kind: "system", set: [{ qps: 9 }] },
  ]);
});
