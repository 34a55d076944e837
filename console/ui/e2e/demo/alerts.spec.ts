import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { Page } from "@playwright/test";
import { api, button, card, change, dialog, expect, expectAccessible, field, fill, link, pointAt, rows, test } from "../fixture";
import { demoStarted, ORDERS } from "./pages";

const NAME = "shop-POST-orders-blocks";

/** The demo blocks in bursts, and an alert may have to wait for the next. */
const NEXT_BURST = { timeout: 150_000 };

/** The receiver's server. */
const hook = { status: 200, bodies: [] as string[] };
const server = createServer(async (request, response) => {
  hook.bodies.push(await text(request));
  response.writeHead(hook.status).end();
});

interface List {
  alerts: { alert: { name: string } }[];
  receivers: { name: string }[];
  silences: { id: string }[];
}

test.beforeEach(async ({ page }) => {
  await once(server.listen(0, "127.0.0.1"), "listening");
  await demoStarted(page);
});

// The other specs share the node, so nothing may be left even if this one fails.
test.afterEach(async ({ page }) => {
  server.close().closeAllConnections();
  const { alerts, receivers, silences } = await api<List>(page, "alerts");
  for (const { id } of silences) await api(page, `alerts/silences/${id}`, "DELETE");
  const removeAlerts = alerts.map(({ alert }) => alert.name).filter((name) => name === NAME);
  await api(page, "alerts", "PUT", { removeAlerts, removeReceivers: receivers.map(({ name }) => name) });
});

const own = (page: Page, table: string) => rows(page, table).filter({ hasText: NAME });

test("an alert, from Fleet to its receiver and its silence", async ({ page, expected }) => {
  test.slow();
  expected.push(/status of (400|503).*\/alerts/);
  const main = page.getByRole("main");

  await test.step("the demo's alert shows on Fleet, in the list and on a chart", async () => {
    await page.goto("");
    await link(rows(page, "Apps").filter({ hasText: /^shop/ }), /alerts? firing$/).click(NEXT_BURST);
    await expect(card(page, "Firing now")).toContainText(/orders-blocked.*When it fired:.* blocked.*No receiver has been told/);
    await expect(main).toContainText("Add one, and the default alerts start");
    await link(card(page, "Firing now"), "shop / POST:/orders").click();
    await expect(field(page, "Time range").locator(":checked")).toHaveText("Paused");
    await page.goto(ORDERS);
    const mark = card(page, "Blocked").locator(".mark.alert").first();
    const share = await mark.evaluate(({ style }) => Number.parseFloat(style.left) / 100);
    await pointAt(card(page, "Blocked").getByRole("slider"), Math.min(share, 0.995));
    await expect(page.getByRole("tooltip")).toContainText("orders-blocked fired: POST:/orders");
  });

  await test.step("an alert on the resource is previewed and saved", async () => {
    await link(page, "Alert on this").click();
    const when = "app = shop and resource = POST:/orders and block > 0";
    await expect(field(page, "When")).toHaveValue(when);
    await fill(page, { When: when.replace("block", "xblock"), "Over the last": "2m" });
    await button(page, "Review").click();
    await expect(dialog(page).locator("mark")).toHaveText("x");
    await fill(page, { When: when, "Over the last": "2m" });
    await button(page, "Review").click();
    await expect(card(page, "Preview")).toContainText(/would have fired \d+ times? in .* at most \d+ messages?/);
    await expect(rows(page, "Preview").first()).toContainText("shop / POST:/orders");
    await expectAccessible(page);
    await button(page, "Save").click();
    await expect(main).toContainText(/Saved, with a warning.*has no receiver/);
  });

  await test.step("a receiver is added and tested, and keeps its secret", async () => {
    await link(page, "Add a receiver").click();
    await fill(page, { Name: "hook", Service: ["Webhook"], URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}/` });
    await field(page, "Gets the default alerts").uncheck();
    await button(dialog(page), "Add a receiver").click();
    hook.status = 403;
    await button(page, "Test").click();
    await expect(main).toContainText(/Failing.*Last failure.*403.*The test failed/);
    hook.status = 200;
    await change(page, button(page, "Edit"), { "Time zone of messages": "Asia/Shanghai" });
    await button(page, "Test").click();
    await expect(main).toContainText("The test was accepted");
    expect(hook.bodies.at(-1)).toContain("MusterTest");
  });

  await test.step("an edit overwrites nothing unseen, and is saved though its preview fails", async () => {
    await link(page, "All alerts").click();
    await link(own(page, "Alerts"), "Edit").click();
    await fill(page, { hook: true });
    await page.route("**/alerts/preview", (route) => route.fulfill({ status: 503, contentType: "application/problem+json", json: {} }));
    await button(page, "Review").click();
    await expect(card(page, "Preview")).toContainText("Muster cannot answer this now");
    await api(page, "alerts", "PUT", { alerts: [{ name: NAME, when: "app = shop and block > 1", over: "2m" }] });
    await expect(dialog(page)).toContainText("It is now:app = shop and block > 1");
    await expect(button(page, "Save")).toBeDisabled();
    await change(page, button(page, "Replace theirs with mine"));
    await expect.poll(() => hook.bodies.join(), NEXT_BURST).toContain(NAME);
  });

  await test.step("its incident is silenced, and the audit log has it all", async () => {
    await link(page, "Incidents").click();
    await expect(card(page, "Firing now")).toContainText("Told: hook.");
    await change(page, button(own(page, "Firing now"), "Silence"), { Why: "The sale" });
    await expect(card(page, "Firing now").getByText("Silenced until")).toHaveCount(1);
    await link(page, "Silences").click();
    await expect(own(page, "Silences")).toContainText(/POST:\/orders.*in 2 h.*anonymousThe sale/);
    await change(page, button(page, "End"));
    await expect(main).toContainText("Nothing is silenced");
    await link(page, "All alerts").click();
    await change(page, button(own(page, "Alerts"), "Remove"));
    await link(main, "Audit log").click();
    await expect(rows(page, "Audit log")).toContainText([
      "Alert removed",
      "Silence ended",
      "Silence added",
      "Alert changed",
      "Alert added",
    ]);
  });
});
