import type { Page } from "@playwright/test";
import { api, button, card, change, dialog, expect, field, fill, link, rows, test } from "../fixture";
import { demoStarted } from "./pages";

const shopRules = async (page: Page) => (await api<{ kinds: [{ rules: unknown }] }>(page, "rules?app=shop&kind=flow")).kinds[0].rules;

async function editOrders(page: Page, count: string) {
  await page.goto("#/rules?app=shop&kind=flow&edit=limit&resource=POST:/orders");
  await field(page, "Limit per machine").fill(count);
  await button(page, "Review").click();
}

test.beforeEach(({ page }) => demoStarted(page));

test("a finding leads to a suggestion, and that to a draft", async ({ page }) => {
  await api(page, "rules/adopt?app=gateway", "POST", { kinds: ["gateway-flow"] });
  await page.goto("#/review");
  await expect(rows(page, "Findings").first()).toContainText(/Will block soon\s*gateway \/ shop-route/);
  await link(rows(page, "Findings").first(), "Suggest a limit").click();
  await field(page, "Growth").fill("100");
  await expect(card(page, "How it came about")).toContainText(/Ordinary peak.*Growth× 2\+100%/);
  const suggested = await card(page, "How it came about").getByText(/^= /).innerText();
  await link(page, "Open in the rule editor").click();
  await expect(dialog(page)).toContainText("Edit a rule: Gateway flow");
  await expect(field(page, "Limit per machine")).toHaveValue(suggested.replace(/\D/g, ""));
  await api(page, "rules/release?app=gateway", "POST", {});
});

test("a change for an hour from now is a plan, which is moved and cancelled", async ({ page }) => {
  const before = await shopRules(page);
  await editOrders(page, "222");
  await fill(page, { "Keep it": ["For 30 min"], Start: ["At a set time"] });
  await button(page, "Save the plan").click();
  await link(page.locator(".notice", { hasText: "Plans for this app" }), /^shop-/).click();
  await expect(page.getByText(/Starts in (59|60) min|Starts in 1 h/)).toBeVisible();
  await expect(card(page, "What changes").locator("ins")).toContainText("222 calls");

  const tomorrow = new Date(Date.now() + 86400_000).toISOString().slice(0, 16);
  await change(page, button(page, "Change the time"), { "Start time": tomorrow, Length: "2h" });
  await expect(page.getByText("Starts in 24 h")).toBeVisible();
  await change(page, button(page, "Cancel the plan"));
  await expect(rows(page, "State")).toHaveText([/^Cancelled/]);
  expect(await shopRules(page)).toEqual(before);
});

test("a canary that is being judged is aborted by hand", async ({ page }) => {
  const before = await shopRules(page);
  await editOrders(page, "10");
  await fill(page, { "Send it to": ["A canary: 25% first"], "Judge the canary": ["For 5 min"] });
  await expect(dialog(page)).toContainText(/Judge the canary.*replay expects/);
  await button(page, "Publish").click();
  await expect(page.getByText(/The canary (is being judged, until about|will be judged for 5 min)/)).toBeVisible();
  await expect(rows(page, "History").first()).toContainText("judged for 5 min");
  await change(page, button(page, "Abort"));
  await expect(rows(page, "History").first()).toContainText("Canary aborted");
  expect(await shopRules(page)).toEqual(before);
});
