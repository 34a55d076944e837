import { button, card, expect, expectAccessible, field, link, rows, settled, test } from "../fixture";
import { demoStarted, everyPage } from "./pages";

test.beforeEach(({ page }) => demoStarted(page));

test("every page passes axe", async ({ page }) => {
  for (const address of Object.values(await everyPage(page))) {
    await page.goto(address);
    await expectAccessible(page);
  }
});

test("the links that the demo prints lead to its troubles", async ({ page, expected }) => {
  expected.push(/502.*tree/);
  const [orders = "", sick = ""] = process.env.MUSTER_GREETING?.match(/http:\S+#\S+/g) ?? [];
  await page.goto(orders);
  await expect(page).toHaveTitle("POST:/orders · shop · Muster");
  await page.goto(sick);
  await expect(rows(page, "Machines").first()).toContainText(/^payments-2.*(ago|now)Failing/);
  await expect(page.getByText("Fix: The command port is overloaded")).toBeVisible();
  await link(page, "payments-2").click();
  await expect(card(page, "Call tree")).toContainText("Muster cannot ask this machine");
});

test("a broken link says so", async ({ page }) => {
  await page.goto("#/app?app=shop&from=yesterday&tz=Mars");
  await expect(page.getByText("from=yesterday to=, tz=Mars")).toBeVisible();
  await expect(rows(page, "Resources")).toHaveCount(5);
});

test.describe("on a dark phone in China", () => {
  test.use({ locale: "zh-CN", colorScheme: "dark", viewport: { width: 390, height: 844 }, hasTouch: true });

  test("every page is in Chinese, and fits", async ({ page }) => {
    for (const [name, address] of Object.entries(await everyPage(page))) {
      await page.goto(address);
      await (["fleet", "resource", "machines", "editor"].includes(name) ? expectAccessible : settled)(page);
      await expect(
        page
          .locator("th, h1, dt")
          .filter({ hasText: /\p{Script=Han}/u })
          .first(),
        name,
      ).toBeAttached();
      expect(await page.evaluate(() => document.documentElement.scrollWidth), name).toBe(390);
    }
  });

  test("rules have Sentinel's terms, and another language or theme is remembered", async ({ page }) => {
    await page.goto("#/rules?app=shop");
    await expect(page.locator("html")).toHaveAttribute("lang", "zh-CN");
    await expect(page.locator("html")).toHaveAttribute("data-theme", "dark");
    await link(page, "新增规则").tap();
    for (const term of ["资源名", "针对来源", "阈值类型", "单机阈值", "流控模式", "流控效果", "是否集群"])
      await expect(field(page, term)).toBeVisible();
    await button(page, "取消").tap();
    await field(page, "主题").selectOption("light");
    await field(page, "Language / 语言").selectOption("en");
    await page.reload();
    await expect(link(page, "Add a rule")).toBeVisible();
    await expect(page.locator("html")).toHaveAttribute("data-theme", "light");
  });
});
