import { expect, expectAccessible, logIn, test } from "./fixture";

test("with no service, the first page has the lines to add", async ({ page, baseURL }) => {
  await page.goto("");
  await logIn(page, "admin");
  const { host } = new URL(String(baseURL));
  const token = "-Dcsp.sentinel.heartbeat.api.path=/registry/machine/beats";
  await expect(page.locator("code")).toHaveText([
    /sentinel-transport-simple-http/,
    `-Dproject.name=my-service -Dcsp.sentinel.dashboard.server=${host} -Dcsp.sentinel.heartbeat.client.ip=127.0.0.1 ${token}`,
    /spring-cloud-starter-alibaba-sentinel/,
    `spring: application: name: "my-service" cloud: sentinel: eager: true transport: dashboard: "${host}" client-ip: "127.0.0.1"`,
    token,
  ]);
  await expectAccessible(page);
});
