// The app shop reads its flow rules from a stand-in for Nacos. MUSTER_NACOS_CONTROL reads and edits that config, and stops the server.
import { api, button, card, change, dialog, expect, field, fill, link, rows, test } from "./fixture";

const CONFIG = "nacos:///SENTINEL_GROUP/shop-flow-rules";
const control = process.env.MUSTER_NACOS_CONTROL;

test("a proposed config is bound, follows changes in both directions, and is bypassed while Nacos is down", async ({ page, expected }) => {
  const edit = (count: number) => page.request.put(`${control}/config`, { data: [{ resource: "buy", count }] });
  const confirm = async (name: string) => {
    await button(dialog(page), name).click();
    await expect(page.getByRole("dialog")).toHaveCount(0);
  };
  const review = async (limit: string) => {
    await link(rows(page, "Rules"), "Edit").click();
    await field(page, "Limit per machine").fill(limit);
    await button(page, "Review").click();
  };
  expected.push(/409.*source/, /503.*sources/, /404.*replay/);

  await page.goto("#/rules?app=shop&kind=flow");
  await button(page, "Adopt the rules").click();
  await expect(dialog(page)).toContainText(`${CONFIG}Same as the machines`);
  await expect(dialog(page).getByRole("region", { name: "What changes" })).toContainText(/^What changes(?!.*Flow).*0 rules/);
  await link(dialog(page), "Bind").click();
  await expect(dialog(page)).toContainText("5 calls");
  await edit(6);
  await button(dialog(page), "Bind").click();
  await expect(dialog(page)).toContainText(/6 calls.*has changed since you saw it/);
  await confirm("Bind");
  await expect(page.getByText(`Changes go to this config: ${CONFIG}`)).toBeVisible();

  await review("7");
  await expect(dialog(page)).toContainText(/Others read the same config.*Unknown machines: 127.0.0.9/);
  await confirm("Publish");
  await expect(card(page, "Verification")).toContainText("Version 2: 1 of 1 verified");
  expect(await (await page.request.get(`${control}/config`)).json()).toMatchObject([{ count: 7 }]);

  await api(page, "rules/adopt?app=shop", "POST", { kinds: ["system"] });
  await edit(8);
  await page.goto("#/rules?app=shop&kind=system&bind=new");
  await page.reload();
  await fill(page, { Group: "OURS", "If there is no such config, make it from the wanted rules": true });
  await button(page, "Review").click();
  await confirm("Bind");
  await expect(page.getByText("Changes go to this config: nacos:///OURS/shop-system-rules")).toBeVisible();

  await expect.poll(() => api(page, "rules?app=shop&kind=flow")).toMatchObject({ kinds: [{ version: 3 }] });
  await page.goto("#/rules?app=shop&kind=flow");
  await page.reload();
  await expect(rows(page, "History").first()).toContainText(/3: Edited in the config centre\s*from outside/);

  await page.request.post(`${control}/down`);
  await review("9");
  await expect(dialog(page)).toContainText("Nacos does not answer");
  await confirm("Publish");
  await expect(card(page, "Verification")).toContainText("Version 4 is saved, but waits for the config centre");
  await change(page, button(page, "Emergency push"));
  await expect(card(page, "Verification")).toContainText(/Version 5: 1 of 1 verified.*An emergency push is under way/);

  await change(page, button(page, "Unbind"));
  await expect(rows(page, "History").first()).toContainText("6: Unbound from its config");
});
