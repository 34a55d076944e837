// The node's store does not answer.
import { button, card, change, expect, fill, link, rows, test } from "./fixture";

test("with the store down, machines, rules and alerts still work, and alerts say that they are blind", async ({ page, expected }) => {
  expected.push(/status of 50\d/);
  await page.goto("#/");
  await expect(page.getByRole("alert")).toContainText("Check its store");
  await link(page, "shop").click();
  await link(page.getByRole("main"), "Machines").click();
  await expect(rows(page, "Machines")).toHaveText([/^shop-1/]);

  await link(page, "Rules").click();
  await change(page, button(page, "Adopt the rules"));
  await link(page, "Add a rule").click();
  await fill(page, { Resource: "buy", "Limit per machine": "10" });
  await button(page, "Review").click();
  await button(page, "Publish").click();
  await expect(page.getByText("Version 2: 1 of 1 verified")).toBeVisible();
  await expect(rows(page, "History")).toHaveCount(2);

  await link(page.getByRole("main"), "Alerts").click();
  await expect(card(page, "Firing now")).toContainText("No alert is watching");
  await link(page, "See the alerts, or add one").click();
  await link(page, "Add an alert").click();
  await button(page, "Review").click();
  await button(page, "Save").click();
  await link(page, "Incidents").click();
  await expect(card(page, "Firing now")).toContainText(/alerts are blind/i);
  await link(page, "Fleet").click();
  await expect(page.getByRole("alert").first()).toContainText(/Alerts are blind.*the store cannot be read/);
});
