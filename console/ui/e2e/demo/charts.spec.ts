import type { Page } from "@playwright/test";
import { button, card, expect, field, link, pointAt, rows, settled, test } from "../fixture";
import { demoStarted, ORDERS } from "./pages";

const timeline = (page: Page, chart: string) => card(page, chart).getByRole("slider");
const param = (page: Page, name: string) => new URLSearchParams(page.url().split("?")[1]).get(name) ?? "";
const spanInUrl = (page: Page) => (Date.parse(param(page, "to")) - Date.parse(param(page, "from"))) / 1000;

test.beforeEach(({ page }) => demoStarted(page));

test("all four charts have values, the limit, last week and one cursor", async ({ page }) => {
  await page.goto(ORDERS);
  await field(page, "Lay last week over it").check();
  await expect(button(page, "Limit per machine 60")).toBeVisible();
  await expect(button(page, /^Last week [\d.<]+$/)).toHaveCount(4);
  await expect(button(page, /^All machines [\d.<]+$/)).toHaveCount(4);
  await pointAt(timeline(page, "Passed"), 0.5);
  await expect(page.getByRole("tooltip")).toContainText(/All machines\d+.*Busiest machine\d+.*Limit per machine60/);
  await expect(page.locator(".cursor")).toHaveCount(5);
  await expect(card(page, "Passed").locator(".mark.rule").first()).toBeAttached();
});

test("dragging zooms from a year to seconds, and Back undoes it", async ({ page }) => {
  await page.goto(ORDERS);
  await field(page, "Time range").selectOption({ label: "Live: last 365 days" });
  await expect(page.getByText("Only recent time is kept by machine.")).toBeVisible();
  const spans = [];
  while (spanInUrl(page) > 120) {
    await settled(page);
    spans.push(spanInUrl(page));
    await pointAt(timeline(page, "Passed"), 0.95);
    await page.mouse.down();
    await pointAt(timeline(page, "Passed"), 1.01);
    await page.mouse.up();
    await expect.poll(() => spanInUrl(page)).toBeLessThan((spans.at(-1) ?? 0) / 10);
  }
  expect(spans[0]).toBe(365 * 86400);
  await settled(page);
  await pointAt(timeline(page, "Passed"), 0.1);
  await expect(page.getByRole("tooltip").locator("b").first()).toHaveText(/^[\d-]+ \d\d:\d\d:\d\d$/);
  await page.goBack();
  expect(spanInUrl(page)).toBe(spans.at(-1));
});

test("a gap is hatched, says why, and is not drawn as zero", async ({ page }) => {
  const { gaps } = await (await page.request.get("api/v1/gaps?app=shop")).json();
  const at = (time: string, shift: number) => new Date(Date.parse(time) + 1000 * shift).toISOString();
  await page.goto(`${ORDERS}&from=${at(gaps[0].from, -120)}&to=${at(gaps[0].to, 120)}`);
  await expect(page.getByText("shop-2: the machine left before its log was read")).toBeVisible();
  await expect(card(page, "Passed").locator(".mark.stop, .mark.start")).toHaveCount(2);
  await expect(card(page, "By machine").locator(".hatched")).toHaveCount(1);

  await link(page, "shop-2").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("shop / shop-2");
  await expect(card(page, "Passed").locator(".hatched")).toBeVisible();
  await pointAt(timeline(page, "Passed"), 0.1);
  await expect(page.getByRole("tooltip")).toContainText(/shop-2\d+/);
  await pointAt(timeline(page, "Passed"), 0.5);
  await expect(page.getByRole("tooltip")).toContainText(/shop-2–.*Incomplete: shop-2: the machine left/);
});

test("a link shows the same seconds and zone to someone in another zone", async ({ page, browser }) => {
  const to = new Date(Math.floor(Date.now() / 60_000 - 2) * 60_000);
  const inShanghai = (ago: number) => new Date(to.getTime() + (8 * 3600 - ago) * 1000).toISOString().slice(0, 16);
  await page.goto(ORDERS);
  await field(page, "Time zone").selectOption("Asia/Shanghai");
  await button(page, /^\d{4}-.* – /).click();
  await field(page, "From").fill(inShanghai(600));
  await field(page, "To").fill(inShanghai(0));
  await button(page, "Show").click();
  await settled(page);
  expect(new Date(param(page, "to"))).toEqual(to);

  const other = await browser.newPage({ timezoneId: "America/Los_Angeles" });
  await other.goto(page.url());
  await expect(other.locator(".figures")).toHaveText(String(await page.locator(".figures").textContent()));
  await expect(other.locator(".range")).toContainText(`${inShanghai(600).replace("T", " ")}:00`);
  await expect(field(other, "Time zone").locator(":checked")).toHaveText("Asia/Shanghai (UTC+8)");
  await expect(field(other, "Time range").locator(":checked")).toHaveText("Paused");
  await other.close();
});

test("a chart works by keyboard", async ({ page }) => {
  await page.goto(ORDERS);
  await timeline(page, "Blocked").press("Home");
  await expect(page.getByRole("tooltip")).toContainText(param(page, "from").slice(0, 10));
  await page.keyboard.press("+");
  await expect.poll(() => spanInUrl(page)).toBe(450);
});

test("the search completes, and shows a mistake in its place", async ({ page, expected }) => {
  expected.push(/400.*q=/);
  await page.goto("#/app?app=shop");
  await expect(rows(page, "Resources")).toHaveCount(5);
  const search = field(page, "Search resources");
  for (const typed of ["reso", "", "订"]) {
    await search.pressSequentially(typed);
    await search.press("ArrowDown");
    await search.press("Enter");
  }
  await expect(search).toHaveValue('resource = "查询订单" ');
  await search.press("Enter");
  await expect(rows(page, "Resources")).toHaveText([/^查询订单/]);

  await search.fill("订单 and blok > 0");
  await search.press("Enter");
  await expect(page.getByRole("alert")).toContainText("block");
  await expect(page.locator("mark")).toHaveText("b");
  await search.fill("block > 0");
  await search.press("Enter");
  await page.reload();
  await expect(rows(page, "Resources")).toHaveText([/^POST:\/orders/]);
});

test("lost contact shows as stale data, until it is back", async ({ page, context, expected }) => {
  expected.push(/ERR_INTERNET_DISCONNECTED/);
  await page.goto("#/");
  await expect(rows(page, "Apps").first()).toContainText("blocked");
  await context.setOffline(true);
  await expect(page.getByText(/^Stale: as of/)).toBeVisible();
  await expect(rows(page, "Apps")).toHaveCount(4);
  await context.setOffline(false);
  await expect(page.getByText(/^Stale: as of/)).toHaveCount(0);
});
