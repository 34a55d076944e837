import { readFileSync } from "node:fs";
import { expect, link, rows, test } from "../fixture";
import { demoStarted, lengthened, withLongNames } from "./pages";

test.use({ locale: "zh-CN", viewport: { width: 390, height: 844 } });
test.beforeEach(({ page }) => demoStarted(page));

test("a slip is pointed at in Chinese, and an empty search says how it was read", async ({ page, expected }) => {
  expected.push(/400 .*adn/);
  await page.goto("#/app?app=shop&q=block > 0 adn rt > 1");
  await expect(page.getByRole("alert")).toContainText('第 11 个字符处："adn" 不是关键字');
  await page.goto("#/app?app=shop&q=blok 0");
  await expect(page.getByText('搜索被理解为： resource ~ "*blok*" and resource ~ "*0*"')).toBeVisible();
});

test("a downloaded CSV starts with a BOM", async ({ page }) => {
  await page.goto("#/app?app=shop");
  const [download] = await Promise.all([page.waitForEvent("download"), link(page, "下载 CSV").click()]);
  expect(readFileSync(await download.path(), "utf8")).toMatch(/^\ufeffapp,resource,/);
});

test("long names keep their end, and do not push a fix out of view", async ({ page }) => {
  await withLongNames(page);
  await page.goto("#/?list=resources&q=POST:/orders app=shop");
  const [start, end] = await rows(page, "资源")
    .locator(".one-line .cut")
    .first()
    .evaluate((name) => {
      const [text, box] = [document.createRange(), name.getBoundingClientRect()];
      text.selectNodeContents(name);
      return [text.getBoundingClientRect().left - box.left, text.getBoundingClientRect().right - box.right];
    });
  expect(start).toBeLessThan(0);
  expect(end).toBeCloseTo(0, 0);

  await page.goto(lengthened("#/machines?app=payments"));
  const fix = page.getByText("命令端口过载");
  await fix.scrollIntoViewIfNeeded();
  await expect(fix).toBeInViewport({ ratio: 1 });
});
