// What a dialog shows is what it does, whatever a second editor does meanwhile. That editor uses the API.
import type { Page } from "@playwright/test";
import { api, button, change, dialog, expect, expectAccessible, field, link, rows, test } from "../fixture";
import { demoStarted } from "./pages";

const FLOW = "app=shop&kind=flow";

interface Version {
  version: number;
  rules: { id: number; count: number }[];
  reverts?: { at: string }[];
  canary?: { percent: number };
}

const wanted = async (page: Page) => (await api<{ kinds: [Version] }>(page, `rules?${FLOW}`)).kinds[0];
const counts = async (page: Page) => (await wanted(page)).rules.map(({ count }) => count);
const preview = (page: Page) => dialog(page).getByRole("region", { name: "What changes" });
const choose = (page: Page, name: string, label: string) => field(page, name).selectOption({ label });

async function setLimits(page: Page, a: number, b: number, more: object = {}) {
  const rules = Object.entries({ a, b }).map(([resource, count]) => ({ resource, count }));
  return api<Version>(page, `rules?${FLOW}`, "PUT", { ifVersion: (await wanted(page)).version, rules, ...more });
}

async function confirm(page: Page, name = "Publish") {
  await button(dialog(page), name).click();
  await expect(page.getByRole("dialog")).toHaveCount(0);
}

test.beforeEach(async ({ page, expected }) => {
  expected.push(/409/, /404.*replay/); // the demo has no calls of these resources
  await demoStarted(page);
  await setLimits(page, 250, 250, { canaryPercent: 100, expiry: "ends" });
});

test("a canary is promoted, rolled back or aborted only as it is shown", async ({ page }) => {
  const { version } = await setLimits(page, 900, 250, { canaryPercent: 75 });
  await page.goto(`#/rules?${FLOW}&rollback=${version - 1}`);
  await expect(preview(page)).toContainText(/The canary: shop-\d, shop-\d, shop-\d.*count: 900 → 250All other machinesNo rule differs/);
  await button(page, "Cancel").click();

  await link(rows(page, "Rules").last(), "Edit").click();
  await field(page, "Limit per machine").fill("300");
  await button(page, "Review").click();
  await confirm(page);
  await expect(rows(page, "Rules").last()).toContainText("300 calls");
  await button(page, "Abort").click();
  await expect(preview(page).locator("code")).toHaveText(["count: 900 → 250"]);
  await button(page, "Cancel").click();

  await button(page, "Promote").click();
  await expect(preview(page).locator("code")).toHaveText(["count: 250 → 900"]);
  await setLimits(page, 900, 1, { canaryPercent: 75 });
  await button(dialog(page), "Promote").dblclick();
  await expect(preview(page).locator("code")).toHaveText(["count: 250 → 900", "count: 300 → 1"]);
  expect((await wanted(page)).canary).toBeDefined();
  await confirm(page, "Promote");
  await expect(rows(page, "History").first()).toContainText(/Canary promoted\s*a, b/);
  await expect(rows(page, "History").nth(1)).toContainText(/canary, 75%\s*b/);
});

test("a canary is widened to all for a time, and that expiry stays, moves or ends as the user says", async ({ page }) => {
  await setLimits(page, 900, 250, { canaryPercent: 25 });
  await page.goto(`#/rules?${FLOW}`);
  await button(page, "Widen").click();
  await expect(preview(page)).toContainText("This would change nothing");
  await expect(button(page, "Publish")).toBeDisabled();
  await choose(page, "Send it to", "All machines");
  await choose(page, "Keep it", "For 30 min");
  await expect(preview(page)).toContainText(/All other machines.*count: 250 → 900Until .* Then: 250 calls/);
  await confirm(page);
  await expect(rows(page, "History").first()).toContainText(/Canary promoted\s*until /);

  await change(page, button(page, "Change the expiry"), { "Keep it": ["For 4 h"] });
  await expect(page.getByText(/goes back by itself at .* \(in 4 h\)/)).toBeVisible();
  const temporary = await wanted(page);
  await link(rows(page, "Rules").first(), "Edit").click();
  await field(page, "Limit per machine").fill("950");
  await button(page, "Review").click();
  await expect(preview(page)).toContainText("The expiry stays");
  await confirm(page);
  expect((await wanted(page)).reverts).toEqual(temporary.reverts);

  await expect(rows(page, "Rules").first()).toContainText("950 calls");
  await link(page, `Roll back to ${temporary.version}`).click();
  await expect(preview(page)).toContainText(/950 → 900The expiry stays/);
  await choose(page, "Keep it", "For good: the expiry ends");
  await expect(preview(page)).toContainText("Permanent: the expiry at");
  await confirm(page);
  expect((await wanted(page)).reverts).toBeUndefined();
});

test("a rule whose answer is lost is saved once", async ({ page, expected }) => {
  expected.push(/ERR_FAILED/);
  await page.goto(`#/rules?${FLOW}&edit=new&resource=c`);
  await field(page, "Limit per machine").fill("7");
  await button(page, "Review").click();
  await expect(preview(page)).toContainText("c added");
  const { version } = await wanted(page);
  const isChange = (url: URL) => url.pathname.endsWith("/rules") && url.searchParams.has("kind");
  await page.route(isChange, (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button(page, "Publish").click();
  await expect(dialog(page)).toContainText("The change may have been saved");
  await confirm(page);
  expect([(await wanted(page)).version, await counts(page)]).toEqual([version + 1, [250, 250, 7]]);
});

test("two changes of one rule are shown side by side, and another rule's change is kept", async ({ page }) => {
  await page.goto(`#/rules?${FLOW}&edit=${(await wanted(page)).rules[0]?.id}`);
  await field(page, "Limit per machine").fill("75");
  await button(page, "Review").click();
  await field(page, "Reason").fill("Typed with care");
  await setLimits(page, 80, 5, { reason: "Theirs first" });
  await button(page, "Publish").click();
  await expect(rows(page, "Conflict").last().getByRole("cell")).toHaveText(["count", "250", "80", "75"]);
  await expect(dialog(page)).toContainText(/saved version \d+ while you were editing.*Theirs first/);
  await expectAccessible(page);
  await button(page, "Edit theirs").click();
  await expect(field(page, "Limit per machine")).toHaveValue("80");

  await field(page, "Limit per machine").fill("85");
  await setLimits(page, 90, 5);
  await button(page, "Review").click();
  await button(page, "Replace theirs with mine").click();
  await expect(preview(page).locator("code")).toHaveText(["count: 90 → 85"]);
  await setLimits(page, 90, 6);
  await button(page, "Publish").click();
  await expect(dialog(page).locator(".notice").first()).toContainText(/count: 5 → 6/);
  await expect(field(page, "Reason")).toHaveValue("Typed with care");
  await confirm(page);
  expect(await counts(page)).toEqual([85, 6]);
});

test("settings that someone else has changed are not overwritten, and a znode needs a ZooKeeper", async ({ page, expected }) => {
  expected.push(/400/);
  const policy = field(page, "When a machine's rules are changed from outside");
  await page.goto(`#/rules?${FLOW}`);
  await button(page, "Settings").click();
  await field(page, "Flow: znode").fill("/rules/shop");
  await api(page, "rules/settings?app=shop", "PUT", { drift: "leave" });
  await button(page, "Save the settings").click();
  await expect(dialog(page)).toContainText("Someone else has changed the settings");
  await expect(policy).toHaveValue("leave");
  await button(page, "Save the settings").click();
  await expect(dialog(page)).toContainText("knows no ZooKeeper");
  await field(page, "Flow: znode").fill("");
  await policy.selectOption("repair");
  await confirm(page, "Save the settings");

  await button(page, "Release").click();
  await expect(preview(page)).toContainText("Flow: only observed from now on");
  await setLimits(page, 1, 1);
  await button(page, "Release the app").click();
  await expect(dialog(page).getByRole("alert")).toContainText("are at version");
});
