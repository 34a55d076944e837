// The app "crowded" has 6,000 resources on one machine, and the node keeps 5,990 names.
import { button, dialog, expect, field, fill, link, PASSWORD, rows, test } from "./fixture";

test("6,000 resources are sorted and scrolled with only the rows in view", async ({ page }) => {
  await page.goto("#/app?app=crowded");
  await expect(page.getByText("5,991 resources")).toBeVisible();
  await expect(page.getByText("crowded has more resource names than Muster keeps")).toBeVisible();
  await button(page, "Resource").click();
  await page.locator(".windowed").evaluate((box) => box.scrollTo(0, 40 * 3000));
  const middle = page.locator('[aria-rowindex="3003"]');
  await middle.scrollIntoViewIfNeeded();
  await expect(middle.locator(".passed:not(.peaks)")).toHaveAttribute("d", /^M/);
  expect(await page.locator(".windowed").evaluate((box) => box.scrollTop)).toBe(40 * 3000);
  await expect(rows(page, "Resources")).toHaveCount(36);
  await page.locator(".windowed").press("End");
  await expect(page.locator('[aria-rowindex="5992"]')).toBeInViewport();

  const top = page.locator('[aria-rowindex="2"]');
  await button(page, "Resource").click();
  await expect(top).toBeInViewport();
  await page.locator(".windowed").evaluate((box) => box.scrollTo(0, 40 * 3000));
  await expect(top).toHaveCount(0);
  await field(page, "Search resources").fill("order");
  await page.keyboard.press("Enter");
  await expect(top).toBeInViewport();
});

test("the call tree warns of Sentinel's own limit", async ({ page }) => {
  await page.goto("#/machines?app=crowded");
  await link(page, "crowded-1").click();
  await expect(page.getByText("6,000 of Sentinel's 6,000 resources and 1 of its 2,000 contexts are in use")).toBeVisible();
  await field(page, "Filter by name").fill("/5999");
  await expect(rows(page, "Call tree")).toHaveText([/^GET:\/order\/5999/]);
});

test("machines come in pages, and are sorted and filtered across them", async ({ page }) => {
  const machines = rows(page, "Machines");
  await page.goto("#/machines?app=many&sort=name");
  await expect(page.getByText("100 of 104 are listed.")).toBeVisible();
  await expect(machines.nth(9)).toContainText(/^many-10127/);
  await link(page, "Next page").click();
  await expect(machines).toHaveText([/^many-101/, /^many-102/, /^many-103/, /^many-104/]);
  await button(page, "Machine").click();
  await expect(machines).toHaveCount(100);
  await expect(machines.first()).toContainText(/^many-104/);
  await field(page, "Filter by name or address").fill("MANY-2 ");
  await expect(machines).toHaveCount(11);
  await expect(link(page, "All 104")).toBeVisible();
});

// This comes last, since it turns the node's login on.
test("whoever makes the first admin is logged in as that admin", async ({ page, expected }) => {
  expected.push(/401/); // of a refresh that is under way
  await page.goto("#/users");
  await button(page, "Add a user").click();
  await fill(page, { "User name": "ada", "New password": PASSWORD });
  await button(dialog(page), "Add a user").click();
  await expect(button(page, "ada")).toBeVisible();
  await expect(rows(page, "Users")).toHaveText([/^adaAdmin of all apps/]);
  await expect(page.getByRole("dialog")).toHaveCount(0);
});
