import type { Page } from "@playwright/test";
import { card, expect, field, test } from "../fixture";
import { demoStarted, ORDERS } from "./pages";

test.beforeEach(({ page }) => demoStarted(page));

/** Returns a function that counts the open streams. */
function followStreams(page: Page) {
  const open = new Set<unknown>();
  page.on("request", (request) => request.url().includes("/live?") && open.add(request));
  page.on("requestfailed", (request) => open.delete(request));
  return () => open.size;
}

const setHidden = (page: Page, value: boolean) =>
  page.evaluate((hidden) => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, value);

test("a visible live page draws the newest seconds as provisional, or says why not", async ({ page }) => {
  const streams = followStreams(page);
  await page.goto(ORDERS);
  await expect(page.getByText("The shaded seconds are read live")).toBeVisible();
  await expect(page.locator(".plot .provisional")).toHaveCount(4);
  // Stored points move on by 5 s at a time, and are 2 s long here.
  const newest = async () => Date.parse(`2000-01-01T${await card(page, "Passed").locator(".legend > time").textContent()}Z`) / 1000;
  const seen = new Set<number>();
  const movedOnBySecond = async () => {
    const second = await newest();
    return seen.add(second).has(second - 1);
  };
  await expect.poll(movedOnBySecond, { intervals: [100] }).toBe(true);

  await setHidden(page, true);
  await expect.poll(streams).toBe(0);
  await setHidden(page, false);
  await expect.poll(streams).toBe(1);
  await field(page, "Time range").selectOption({ label: "Paused" });
  await expect.poll(streams).toBe(0);
  await expect(page.locator(".provisional")).toHaveCount(0);

  const refusal = { unavailable: "the app is too large", times: [], points: [], series: [] };
  await page.route(/\/live\?/, (route) =>
    route.fulfill({ contentType: "text/event-stream", body: `data: ${JSON.stringify(refusal)}\n\n` }),
  );
  await page.goto("#/app?app=shop");
  await expect(page.getByText(/not read live.*the app is too large/)).toBeVisible();
  await expect(card(page, "Passed").locator(".legend b").first()).toHaveText(/\d/);
});
