// Saves the first page's lines to the file MUSTER_LINES, so that a Go test can start a real service with them.
import { writeFile } from "node:fs/promises";
import { expect, logIn, test } from "./fixture";

test.use({ ignoreHTTPSErrors: true });

test("the lines for a first service are copied", async ({ page }) => {
  await page.goto("");
  await logIn(page, "admin");
  await expect(page.locator("code").first()).toBeVisible();
  await writeFile(String(process.env.MUSTER_LINES), JSON.stringify(await page.locator("code").allTextContents()));
});
