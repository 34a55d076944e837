import { expect, expectAccessible, logIn, test } from "./fixture";

test("with no service, the first page has the lines to add", async ({ page, baseURL }) => {
  await page.goto("");
  await logIn(page, "admin");
  const { host } = new URL(String(baseURL));
  await expect(page.locator("code")).toHaveText([
    `-Dproject.name=my-service -Dcsp.sentinel.dashboard.server=${host}`,
    `spring: application: name: "my-service" cloud: sentinel: eager: true transport: dashboard: "${host}"`,
  ]);
  await expectAccessible(page);
});
