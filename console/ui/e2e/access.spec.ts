// Under a base path, with a login. The app "shop" has two machines whose rules differ, and a resource named like markup.
import { readFile } from "node:fs/promises";
import type { Page } from "@playwright/test";
import {
  addressOf,
  api,
  button,
  card,
  change,
  dialog,
  expect,
  expectAccessible,
  field,
  link,
  logIn,
  PASSWORD,
  pointAt,
  rows,
  settled,
  test,
} from "./fixture";

const MARKUP = "<img src=x onerror=console.error(1)>&a=%2F#+";

test.describe.configure({ mode: "serial" });

async function open(page: Page, address: string, user = "admin") {
  await page.goto(address);
  await logIn(page, user);
  await expect(button(page, user)).toBeVisible();
}

test("a login leads to the page that the link names, and ends", async ({ page, expected }) => {
  expected.push(/401/); // also of a refresh that is under way as the login ends
  await page.goto("#/machines?app=shop");
  await logIn(page, "admin", "a wrong guess");
  await expect(page.getByRole("alert")).toHaveText("The name or the password is wrong.");
  await expectAccessible(page);
  await logIn(page, "admin");
  await expect(rows(page, "Machines")).toHaveCount(2);
  expect(new URL(page.url()).pathname).toBe("/ops/muster/");
  await button(page, "admin").click();
  await button(page, "Log out").click();
  await expect(field(page, "Password")).toBeVisible();
  await expect(page.getByText("shop-1")).toHaveCount(0);
});

test("adoption asks which machine is right, and drift is shown until it is overwritten", async ({ page }) => {
  await open(page, "#/rules?app=shop");
  await expect(page.getByText("These differ from the most common rules")).toBeVisible();
  await button(page, "Adopt the rules").click();
  await expect(dialog(page)).toContainText(/shop-2, compared with shop-1.* lacking5 calls a second/);
  await field(dialog(page), "Flow").selectOption({ label: "1 rule, as on shop-1" });
  await expect(dialog(page).locator(".group").last()).toContainText(/^shop-2.* added5 calls a second/);
  await button(dialog(page), "Adopt the rules").click();
  await expect(page.getByText("Version 1: 2 of 2 verified")).toBeVisible();

  await change(page, button(page, "Settings"), { "When a machine's rules are changed from outside": ["Leave them, and show it"] });
  await page.request.post(`http://${await addressOf(page, "shop-2")}/setRules?type=flow`, {
    form: { data: '[{"resource":"stray","count":1}]' },
  });
  await expect(card(page, "Verification")).toContainText(/shop-2 Changed from outside.*stray extra/);
  await change(page, button(page, "Publish again"));
  await expect(page.getByText("Version 2: 2 of 2 verified")).toBeVisible();
  await page.goto("#/audit?app=shop");
  await link(page, "Changed from outside").first().click();
  await expect(page.locator("ins")).toHaveText("1 call a second on each machine");
});

test("a name like markup stays text, in tooltips too", async ({ page }) => {
  await open(page, "#/app?app=shop");
  await pointAt(card(page, "Passed").getByRole("slider"), 0.9);
  await expect(page.getByRole("tooltip")).toContainText(MARKUP);
  await field(page, "Search resources").fill("img");
  await expect(page.getByRole("option", { name: MARKUP })).toBeVisible();
  await page.keyboard.press("Escape");
  await link(page, MARKUP).click();
  await page.reload();
  await expect(page).toHaveTitle(`${MARKUP} · shop · Muster`);
  await expect(button(page, "Limit per machine 5")).toBeVisible();
  await link(page, "Change the limit").click();
  await field(page, "Limit per machine").fill("6");
  await button(page, "Review").click();
  await field(page, "Reason").fill(MARKUP);
  await button(page, "Publish").click();
  await expect(rows(page, "History").first()).toContainText(MARKUP);
  await expect(page.locator("main img")).toHaveCount(0);
});

test("a viewer is offered no change, and no page of the installation", async ({ page, expected }) => {
  expected.push(/401/); // of a refresh that is under way as a login ends
  await open(page, "#/users");
  await change(page, button(page, "Add a user"), { "User name": "reader", "New password": PASSWORD, App: "shop" });
  await expect(rows(page, "Users").last()).toContainText("readerViewer of shop");
  await page.context().clearCookies();
  await page.goto("about:blank");

  await open(page, "#/", "reader");
  await expect(rows(page, "Apps")).toHaveText([/^shop/]);
  await expect(page.getByRole("navigation", { name: "Main" }).getByRole("link")).toHaveText([
    "Fleet",
    "Alerts",
    "Machines",
    "Limit review",
    "Plans",
    "Audit log",
  ]);
  for (const address of [
    "#/rules?app=shop&edit=1",
    "#/alert-list?add=1",
    "#/receivers?add=1",
    `#/resource?app=shop&resource=${encodeURIComponent(MARKUP)}`,
  ]) {
    await page.goto(address);
    await settled(page);
    await expect(
      page
        .locator("main")
        .getByText(/^(Add an? (rule|alert|receiver)|Alert on this|Edit|Remove|Roll back.*|Settings|Release|Change the limit|Review)$/),
    ).toHaveCount(0);
  }
  await button(page, "reader").click();
  await change(page, button(page, "Change password"), { "Current password": PASSWORD, "New password": "another horse" });
  await api(page, "session", "POST", { name: "reader", password: "another horse" });
});

test("a token works until it is revoked", async ({ page, request }) => {
  await open(page, "#/tokens");
  await change(page, button(page, "Make a token"), { Name: "pipeline" });
  const headers = { Authorization: `Bearer ${await page.locator("code").textContent()}` };
  expect((await request.get("api/v1/targets", { headers })).status()).toBe(200);
  await change(page, button(page, "Revoke"), { Reason: "It leaked" });
  expect((await request.get("api/v1/targets", { headers })).status()).toBe(401);
  await expect(page.locator("code")).toHaveCount(0);
  await page.goto("#/audit");
  await link(page, "Token revoked").click();
  await expect(page.locator("pre").first()).toContainText('"name": "pipeline"');
});

test("a new password leaves a demotion as it is, and an edit of old roles is refused", async ({ page, expected }) => {
  expected.push(/409/);
  await open(page, "#/");
  const setRole = (role: string) => api(page, "users/bob", "PUT", { roles: [{ role }] });
  await api(page, "users", "POST", { name: "bob", password: PASSWORD, roles: [{ role: "admin" }] });
  await page.goto("#/users");
  const bob = rows(page, "Users").filter({ hasText: "bob" });
  await button(bob, "Edit").click();
  await setRole("viewer");
  await field(page, "New password").fill("another horse");
  await button(page, "Change bob").click();
  await expect(page.getByRole("dialog")).toHaveCount(0);
  await expect(bob).toContainText("Viewer of all apps");

  await button(bob, "Edit").click();
  await setRole("editor");
  await field(page, "App").fill("shpo");
  await expect(dialog(page)).toContainText("Check the spelling");
  await button(page, "Change bob").click();
  await expect(dialog(page)).toContainText("the roles are now [editor]");
});

test("the audit log is exported whole", async ({ page }) => {
  await open(page, "#/audit?actor=ADMIN");
  // Pages of two entries stand in for a long log.
  await page.route(/audit\?.*format=csv/, (route) =>
    route.continue({
      url: route
        .request()
        .url()
        .replace(/limit=\d+/, "limit=2"),
    }),
  );
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download all as CSV").click()]);
  const whole = await (await page.request.get("api/v1/audit?actor=admin&format=csv")).text();
  expect(whole.split("\n").length).toBeGreaterThan(6);
  expect(await readFile(await download.path(), "utf8")).toBe(whole.replace(/^\uFEFF?/, "\uFEFF"));
});

test("a login that ends under an open form loses nothing", async ({ page, expected }) => {
  expected.push(/401/);
  await open(page, "#/rules?app=shop&edit=new");
  await field(page, "Resource").fill("half typed");
  await page.context().clearCookies();
  await expect(dialog(page)).toContainText("Your login has ended");
  await logIn(page, "admin");
  await expect(page.getByRole("dialog")).toHaveCount(1);
  await expect(field(page, "Resource")).toHaveValue("half typed");
});

test("the Back button asks before it throws typing away", async ({ page }) => {
  const answers = [false, true];
  page.on("dialog", (question) => (answers.shift() ? question.accept() : question.dismiss()));
  const back = () => page.evaluate(() => history.back());
  await open(page, "#/");
  await page.goto("#/rules?app=shop");
  await link(page, "Add a rule").click();
  await field(page, "Resource").fill("half typed");

  await back();
  await expect.poll(() => answers).toEqual([true]);
  await expect(page).toHaveURL(/edit=new/);
  await expect(field(page, "Resource")).toHaveValue("half typed");

  await back();
  await expect(page.getByRole("dialog")).toHaveCount(0);
  expect(answers).toEqual([]);
  await back();
  await expect(rows(page, "Apps").first()).toBeVisible();
});

test("single sign-on comes back to the page", async ({ page, expected }) => {
  expected.push(/a request to http:\/\/127.0.0.1:\d+\/oidc\/authorize/);
  await page.goto("#/rules?app=shop");
  await link(page, "Log in with single sign-on").click();
  await expect(button(page, /^oidc:/)).toBeVisible();
  await expect(link(page, "Add a rule")).toBeVisible();
  await expect(button(page, "Release")).toHaveCount(0);
});
