import type { Page } from "@playwright/test";
import { addressOf, api, button, card, dialog, expect, expectAccessible, field, link, rows, test } from "../fixture";
import { demoStarted } from "./pages";

test.beforeEach(({ page }) => demoStarted(page));

/** Asks the machine itself. */
async function ordersRuleOn(page: Page, hostname: string): Promise<Record<string, unknown>> {
  const rules: Record<string, unknown>[] = await (
    await page.request.get(`http://${await addressOf(page, hostname)}/getRules?type=flow`)
  ).json();
  return rules.find((rule) => rule.resource === "POST:/orders") ?? {};
}

test("an incident, from the first page to the rollback", async ({ page }) => {
  await page.goto("");
  await expect(rows(page, "Apps").first()).toContainText(/^shop.*blocked/);
  await rows(page, "Apps").first().getByRole("link").first().click();
  await rows(page, "Resources").first().getByRole("link").click();
  await card(page, "By machine").getByRole("listitem").first().getByRole("link").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("shop / shop-3");
  await expect(page.getByRole("heading", { name: "POST:/orders" })).toBeVisible();

  await link(page, "Change the limit").click();
  await expect(field(page, "Limit per machine")).toHaveValue("60");
  await field(page, "Limit per machine").fill("200");
  await button(page, "Review").click();
  await expect(dialog(page).locator("del")).toHaveText("60 calls a second on each machine");
  await expect(dialog(page).locator("ins")).toHaveText("200 calls a second on each machine");
  await expect(dialog(page)).toContainText(/rejected about 0 of [\d,]+ calls.*then in force blocked [1-9][\d,]{3,}/);
  await expect(rows(page, "Replay").first()).toContainText("shop-3");
  await field(page, "Keep it").selectOption({ label: "For 30 min" });
  await field(page, "Reason").fill("The sale began early");
  await expectAccessible(page);
  expect(await ordersRuleOn(page, "shop-3")).toMatchObject({ count: 60 });
  await button(page, "Publish").click();

  await expect(page.getByText("Version 2: 4 of 4 verified")).toBeVisible();
  await expect(page.getByText(/goes back by itself at .* \(in 30 min\)/)).toBeVisible();
  expect(await ordersRuleOn(page, "shop-3")).toMatchObject({ count: 200 });

  await link(page.getByRole("main"), "Audit log").click();
  await expect(rows(page, "Audit log").first()).toContainText(/Changed Flow v2.*The sale began early/);
  await link(page, "Changed").click();
  await expect(page.locator("ins")).toContainText("200 calls");
  await link(page, "Roll back to 1").click();
  await expect(dialog(page).locator("ins")).toContainText("60 calls");
  await button(page, "Publish").click();
  await expect(page.getByText("Version 3: 4 of 4 verified")).toBeVisible();
  await expect(page.getByText("goes back by itself")).toHaveCount(0);
  expect(await ordersRuleOn(page, "shop-3")).toMatchObject({ count: 60 });
});

test("a canary goes to one machine, and then to all", async ({ page }) => {
  const holders = async () => (await api<{ kinds: { lists: unknown[] }[] }>(page, "rules/observed?app=shop&kind=flow")).kinds[0]?.lists;
  await page.goto(`#/machine?app=shop&machine=${await addressOf(page, "shop-1")}`);
  await link(rows(page, "Call tree").filter({ hasText: "GET:/cart" }), "Add a rule").click();
  await expect(field(page, "Resource")).toHaveValue("GET:/cart");
  await field(page, "Limit per machine").fill("900");
  await button(page, "Review").click();
  await field(page, "Send it to").selectOption({ label: "A canary: 25% first" });
  await button(page, "Publish").click();
  await expect(page.getByText("A canary: only 1 machine has these rules")).toBeVisible();
  await expect.poll(holders).toHaveLength(2);
  await button(page, "Promote").click();
  await button(dialog(page), "Promote").click();
  await expect.poll(holders).toHaveLength(1);
  await expect(rows(page, "History").first()).toContainText("Canary promoted");
});

test("a job is paused, resumed and run, and a worker drained", async ({ page }) => {
  await page.goto("#/cluster");
  await expect(rows(page, "Nodes")).toHaveText([/console, fetcher, registry.*Arrivals and departures/]);
  const job = card(page, "retention");
  const steps = {
    Pause: "Paused",
    Resume: "On schedule",
    "Run now": /Last run by hand\d/,
    Drain: "1 without a worker",
    Undrain: "On schedule",
  };
  for (const [action, outcome] of Object.entries(steps)) {
    await button(job, action).click();
    await button(dialog(page), action).click();
    await expect(job).toContainText(outcome);
  }
  await expect(card(page, "fetch")).toContainText("1 shard fails");
  await link(card(page, "fetch"), "10 shards").click();
  await field(page, "Only failed ones").check();
  await expect(rows(page, "Shards")).toHaveText([/^payments@.*Failed/]);
});
