// Makes the README's picture, and contact sheets of every page in each style, for a person to check.
import type { Browser } from "@playwright/test";
import { demoStarted, everyPage, lengthened, ORDERS, withLongNames } from "../demo/pages";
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

/** Joins screenshots into sheets of a size that can still be read. A page is cut off at the height of its cell. */
async function saveSheets(browser: Browser, name: string, shots: [string, Buffer][], { columns, perSheet, width, height }: Layout) {
  const sheet = await browser.newPage({ viewport: { width: columns * (width + 8), height: 100 } });
  for (let first = 0; first < shots.length; first += perSheet) {
    const cells = shots
      .slice(first, first + perSheet)
      .map(
        ([title, png]) =>
          `<div style="max-height:${height}px;overflow:hidden">${title}<br><img width=${width} src="data:image/png;base64,${png.toString("base64")}"></div>`,
      );
    await sheet.setContent(
      `<!doctype html><body style="margin:0;background:#fc6;display:grid;gap:8px;grid-template-columns:repeat(${columns},${width}px)">${cells.join("")}`,
    );
    await sheet.screenshot({ path: `test-results/sheets/${name}-${1 + first / perSheet}.png`, fullPage: true });
  }
  await sheet.close();
}

const SIZES = {
  desktop: { viewport: { width: 1440, height: 900 }, columns: 3, perSheet: 12, width: 720, height: 540 },
  phone: { viewport: { width: 390, height: 844 }, columns: 6, perSheet: 12, width: 390, height: 1200 },
};
type Layout = typeof SIZES.phone;

for (const [size, layout] of Object.entries(SIZES)) {
  for (const locale of ["en", "zh-CN"]) {
    for (const colorScheme of ["light", "dark"] as const) {
      test.describe(() => {
        test.use({ viewport: layout.viewport, locale, colorScheme });
        test(`sheets: ${size} ${locale} ${colorScheme}`, async ({ page, browser, expected }) => {
          expected.push(/400 .*adn/);
          const [style, shots]: [string, [string, Buffer][]] = [`${size}-${locale}-${colorScheme}`, []];
          const shoot = async (name: string) => {
            await settled(page);
            await page.waitForTimeout(500); // for sparklines and marks, which show no sign of loading
            shots.push([name, await page.screenshot({ path: `test-results/pages/${style}/${name}.png`, fullPage: true })]);
          };
          // The theme changes no size, so the dark one also shows long names.
          const named = colorScheme === "dark" ? lengthened : String;
          if (colorScheme === "dark") await withLongNames(page);
          const troubles = {
            slip: "#/app?app=shop&q=block>0 adn rt>1",
            nothing: "#/app?app=payments&q=blok 0",
            sick: "#/machines?app=payments",
          };
          for (const [name, link] of Object.entries({ ...(await everyPage(page)), ...troubles })) {
            await page.goto(named(link));
            await shoot(name);
          }
          await page.goto(named(`${ORDERS}&from=${new Date(Date.now() - 3600_000).toISOString()}&to=${new Date().toISOString()}`));
          await settled(page);
          await pointAt(page.getByRole("slider").nth(1), 0.36);
          await shoot("gap");
          await page.goto("#/rules?app=shop&edit=1");
          await page.getByRole("spinbutton").fill("100");
          await page.keyboard.press("Enter");
          await shoot("preview");
          await saveSheets(browser, style, shots, layout);
        });
      });
    }
  }
}
