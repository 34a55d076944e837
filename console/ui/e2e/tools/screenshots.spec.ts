// Makes the README's picture, and a screenshot of every page in each style, for a person to check.
import { demoStarted, everyPage, ORDERS } from "../demo/pages";
import { pointAt, settled, test } from "../fixture";

test.beforeEach(({ page }) => demoStarted(page));

test("the README's picture", async ({ page }) => {
  await page.emulateMedia({ colorScheme: "dark" });
  await page.setViewportSize({ width: 1280, height: 1090 });
  await page.goto(ORDERS);
  await page.getByText("Limit per machine").waitFor();
  await settled(page);
  await page.screenshot({ path: "../../docs/console.png" });
});

for (const [size, viewport] of Object.entries({ desktop: { width: 1440, height: 900 }, phone: { width: 390, height: 844 } })) {
  for (const locale of ["en", "zh-CN"]) {
    for (const colorScheme of ["light", "dark"] as const) {
      test.describe(() => {
        test.use({ viewport, locale, colorScheme });
        test(`${size} ${locale} ${colorScheme}`, async ({ page }) => {
          const shoot = async (name: string) => {
            await settled(page);
            await page.waitForTimeout(500); // for sparklines and marks, which show no sign of loading
            await page.screenshot({ path: `test-results/pages/${size}-${locale}-${colorScheme}/${name}.png`, fullPage: true });
          };
          for (const [name, link] of Object.entries(await everyPage(page))) {
            await page.goto(link);
            await shoot(name);
          }
          await page.goto("#/rules?app=shop&edit=1");
          await page.getByRole("spinbutton").fill("100");
          await page.keyboard.press("Enter");
          await shoot("review");
          await page.goto(`${ORDERS}&from=${new Date(Date.now() - 3600_000).toISOString()}&to=${new Date().toISOString()}`);
          await settled(page);
          await pointAt(page.getByRole("slider").nth(1), 0.36);
          await shoot("gap");
        });
      });
    }
  }
}
