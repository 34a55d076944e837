import { expect, test } from "vitest";
import { href, hrefWith, invalidUrlParts, liveSpan, navigate, page, params, range, secondOf, zone } from "./location";

const NOON = secondOf("2026-01-31T12:00:00Z");
const LINK = "#/app?app=shop&from=2026-01-30T03:00:00Z&to=2026-01-30T04:00:00Z&tz=Asia/Shanghai";

test("a pasted link shows its own fixed range and zone, and is written back the same", () => {
  navigate(LINK, 0);
  expect([page.value, params.value, zone.value]).toEqual(["app", { app: "shop" }, "Asia/Shanghai"]);
  expect(range.value).toEqual({ from: secondOf("2026-01-30T03:00:00Z"), to: secondOf("2026-01-30T04:00:00Z") });
  expect(hrefWith({})).toBe(LINK);
});

test("a live history entry follows the clock, whatever range its link has", () => {
  navigate(LINK, 300);
  expect(range.value).toEqual({ from: NOON - 300, to: NOON });
});

test("a review starts with a month, and neither takes nor leaves a range", () => {
  navigate(href("review"));
  expect(liveSpan.value).toBe(30 * 86400);
  navigate(href("suggestion"), 86400);
  expect(liveSpan.value).toBe(86400);
  navigate(href("app"));
  expect(liveSpan.value).toBe(900);
});

test.each(["GET:/order/{id}?a=1&b=2#c", "a+b 100%", "查询订单"])("the name %s survives a link", (resource) => {
  navigate(href("resource", { resource, machine: "" }));
  expect(params.value).toEqual({ resource });
});

test.each(["from=soon to=", "from=2026-01-02 to=2026-01-01", "tz=Mars/Base"])("%s is reported, and defaults are used", (part) => {
  navigate(`#/app?${part.replace(" ", "&")}`, 0);
  expect(invalidUrlParts.value).toEqual([part]);
  expect([liveSpan.value, zone.value]).toEqual([900, "UTC"]);
});
