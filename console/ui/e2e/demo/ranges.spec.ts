import type { Locator, Page } from "@playwright/test";
import { addressOf, api, button, card, expect, field, link, pointAt, rows, settled, test } from "../fixture";
import { demoStarted, ORDERS } from "./pages";

test.beforeEach(({ page }) => demoStarted(page));

const iso = (second: number) => new Date(second * 1000).toISOString().replace(".000", "");
const between = (from: number, to: number) => `from=${iso(from)}&to=${iso(to)}`;
const nowSecond = () => Math.floor(Date.now() / 1000);
const thisHour = () => nowSecond() - (nowSecond() % 3600);
const figure = (page: Page, label: string) => page.locator(".figures:not(.plain) > div").filter({ hasText: label }).locator("b");
const picker = (page: Page) => button(page, /^\d{4}-.* – /);

const HOSTS = ["shop-1", "shop-2", "shop-3", "shop-4"];

/** The oracle: the lines of the shop's metric logs, read from the machines themselves. */
async function loggedLines(page: Page, from: number, to: number) {
  const logs = HOSTS.map(async (host) => {
    const reply = await page.request.get(`http://${await addressOf(page, host)}/metric?startTime=${from * 1000}&endTime=${to * 1000 - 1}`);
    return (await reply.text()).split("\n").map((line) => {
      const [millis, resource = "", pass, block, , exception] = line.split("|");
      return { host, second: Number(millis) / 1000, resource, pass: Number(pass), block: Number(block), exception: Number(exception) };
    });
  });
  return (await Promise.all(logs)).flat().filter(({ resource }) => resource && !resource.startsWith("__"));
}
type Lines = Awaited<ReturnType<typeof loggedLines>>;

const sum = (lines: Lines, measure: "pass" | "block" | "exception") => lines.reduce((total, line) => total + line[measure], 0);

/** Checks the calls a second, the blocks and the errors. A cell of a table has a share before its count. */
async function expectFigures([passed, blocked, errors]: Locator[], lines: Lines, seconds: number) {
  const endsWith = (count: number) => new RegExp(`^(\\S+% )?${count.toLocaleString("en")}$`);
  await expect(blocked).toHaveText(endsWith(sum(lines, "block")));
  await expect(errors).toHaveText(endsWith(sum(lines, "exception")));
  const rate = sum(lines, "pass") / seconds;
  expect(Math.abs(Number((await passed.innerText()).replace(",", "")) - rate)).toBeLessThanOrEqual(rate < 100 ? 0.051 : 0.5);
}

/** Waits until the shop's last ten minutes, less the newest, are complete. */
async function collectedRange(page: Page) {
  const [from, to] = [nowSecond() - 570, nowSecond() - 70];
  const state = async () => (await api<{ coverage: { state: string } }>(page, `resources?app=shop&${between(from, to)}`)).coverage.state;
  await expect.poll(state).toBe("complete");
  return { from, to, lines: await loggedLines(page, from, to) };
}

const SEED = Number(process.env.MUSTER_SEED ?? 16);

test(`Fleet, App, Resource and Machine agree with the logs on random ranges, with seed ${SEED}`, async ({ page }) => {
  const all = await collectedRange(page);
  let state = SEED;
  const random = (below: number) => {
    state = (state * 48271) % 2147483647;
    return state % below;
  };
  const cells = (row: Locator, first: number) => [0, 1, 2].map((i) => row.getByRole("cell").nth(first + i));
  const totals = ["Passed/s", "Blocked", "Errors"].map((label) => figure(page, label));
  // Ranges count from a whole minute, so that a seed gives the same places in their minutes on each run.
  const origin = all.from - (all.from % 60) + 60;
  for (const longest of [20, 120, 300]) {
    const from = origin + random(all.to - all.from - 60 - longest);
    const to = from + 1 + random(longest);
    const host = HOSTS[random(HOSTS.length)] ?? "";
    const shop = all.lines.filter(({ second }) => from <= second && second < to);
    const orders = shop.filter(({ resource }) => resource === "POST:/orders");
    const check = async (shown: Locator[], lines: Lines) => {
      await settled(page);
      await expect(picker(page)).toContainText(iso(from).slice(11, 19));
      await expectFigures(shown, lines, to - from);
    };
    await test.step(between(from, to), async () => {
      await page.goto(`#/?list=resources&${between(from, to)}`);
      await check(cells(rows(page, "Resources").filter({ hasText: "POST:/orders" }), 2), orders);
      await link(page, "Apps").click();
      await check(cells(rows(page, "Apps").filter({ hasText: /^shop/ }), 3), shop);
      await link(page, "shop").click();
      await check(totals, shop);
      await check(cells(rows(page, "Resources").filter({ hasText: "POST:/orders" }), 2), orders);
      await link(page, "POST:/orders").click();
      await expect(page).toHaveTitle(/^POST/);
      await check(totals, orders);
      await link(card(page, "By machine"), host).click();
      await expect(page).toHaveTitle(new RegExp(`^${host}`));
      await check(
        totals,
        orders.filter((line) => line.host === host),
      );
    });
  }
});

test("a table's counts are lower bounds for just the apps that lack data", async ({ page }) => {
  const { from, to } = await collectedRange(page);
  await page.goto(`#/?${between(from, to)}`);
  await expect(rows(page, "Apps").filter({ hasText: /^payments/ })).toContainText(/≥ \d.*≥ 0/);
  await expect(rows(page, "Apps").filter({ hasText: /^shop/ })).not.toContainText("≥");
  await link(page, "Resources").click();
  await expect(rows(page, "Resources").filter({ hasText: "POST:/charges" })).toContainText(/≥ \d.*≥ 0/);
  await expect(rows(page, "Resources").filter({ hasText: "POST:/orders" })).not.toContainText("≥");
});

test("a click on a peak zooms to its second", async ({ page }) => {
  const { from, to, lines } = await collectedRange(page);
  const blocks = lines.filter(({ resource, host }) => resource === "POST:/orders" && host === "shop-3");
  const peak = blocks.reduce((a, b) => (b.block > a.block ? b : a));
  await page.goto(`${ORDERS}&${between(from, to)}`);
  await settled(page);
  // A click need only be near the peak, which keeps it inside the chart if the peak is at an end.
  await pointAt(card(page, "Blocked").getByRole("slider"), Math.min(Math.max((peak.second + 0.5 - from) / (to - from), 0.004), 0.996));
  await expect(page.getByRole("tooltip")).toContainText(/peak [1-9]/);
  await page.mouse.down();
  await page.mouse.up();
  const inUrl = (name: string) => Date.parse(new URLSearchParams(page.url().split("?")[1]).get(name) ?? "") / 1000;
  await expect.poll(() => inUrl("to") - inUrl("from")).toBe(60);
  expect(blocks.find(({ second }) => second === inUrl("from") + 30)?.block).toBe(peak.block);
});

test("a page says when its figures are not for the chosen range", async ({ page, expected }) => {
  const old = thisHour() - 86400;
  await page.goto(`#/app?app=shop&${between(old + 600, old + 1200)}`);
  await expect(page.getByText("so the range was widened")).toBeVisible();
  await expect(picker(page)).toHaveText(/:00:00 – .*:00:00$/);

  let release = () => {};
  const held = new Promise<void>((resolve) => {
    release = resolve;
  });
  await page.route(/\/series\?/, (route) => held.then(() => route.fallback()));
  await button(page, "Earlier").click();
  await expect(page.getByText(`The figures are still for ${iso(old).slice(0, 19).replace("T", " ")}`)).toBeVisible();
  release();
  await expect(page.getByText("The figures are still for")).toHaveCount(0);

  await page.goto(`#/?${between(nowSecond() - 300, nowSecond() + 3600)}`);
  await expect(page.getByText("The rest of the range has not come yet.")).toBeVisible();
  await expect(field(page, "Time range").getByRole("option").last()).toHaveText("Live: last 30 days");
  await page.goto(`#/?${between(nowSecond() + 3600, nowSecond() + 7200)}`);
  await expect(page.getByText("This range has not begun")).toBeVisible();

  expected.push(/400.*apps/);
  await page.goto(`#/?${between(old - 90 * 86400, old)}`);
  await expect(rows(page, "Apps").filter({ hasText: /^shop/ })).toContainText("Traffic not loaded");
});

test("time that was not collected has no totals, and is marked a week later", async ({ page }) => {
  const before = thisHour() - 400 * 86400;
  await page.goto(`#/app?app=shop&${between(before, before + 3600)}`);
  await expect(page.locator(".figures b")).toHaveText(["–", "–", "–", "–"]);

  // The demo's past begins 366 days ago.
  await page.goto(`${ORDERS}&compare=week&${between(thisHour() - 363 * 86400, thisHour() - 362 * 86400)}`);
  await expect(card(page, "Passed").locator(".hatched")).toHaveCount(1);
  await expect(card(page, "Passed").locator(".legend > time")).toHaveText(/^\d{4}-/);
  await pointAt(card(page, "Passed").getByRole("slider"), 0.5);
  await expect(page.getByRole("tooltip")).toContainText("Last week is incomplete");
});
