import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect, type Locator, type Page } from "@playwright/test";

export { expect };

interface Fixtures {
  /** Matches the console errors that the test causes on purpose. A browser logs each refused request as one. */
  expected: RegExp[];
}

/** Fails on a console error, and on a request that leaves the node. */
export const test = base.extend<Fixtures>({
  expected: [
    async ({ context, baseURL }, use) => {
      const [expected, errors]: [RegExp[], string[]] = [[], []];
      context.on("console", (message) => message.type() === "error" && errors.push(`${message.text()} ${message.location().url}`));
      context.on("weberror", (error) => errors.push(String(error.error().stack)));
      context.on("request", (request) => request.url().startsWith(String(baseURL)) || errors.push(`a request to ${request.url()}`));
      await use(expected);
      expect(errors.filter((error) => !expected.some((pattern) => pattern.test(error)))).toEqual([]);
    },
    { auto: true },
  ],
});

export async function settled(page: Page) {
  await expect(page.locator("h1")).toBeVisible();
  await expect(page.locator('.loading, [aria-busy="true"]')).toHaveCount(0);
}

export async function expectAccessible(page: Page) {
  await settled(page);
  const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect(
    serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`)),
    page.url(),
  ).toEqual([]);
}

export const link = (within: Page | Locator, name: string | RegExp) => within.getByRole("link", { name, exact: true });
export const button = (within: Page | Locator, name: string | RegExp) => within.getByRole("button", { name, exact: true });
export const field = (within: Page | Locator, name: string) => within.getByLabel(name, { exact: true });
export const card = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
export const rows = (within: Page | Locator, table: string) =>
  within.getByRole("table", { name: table, exact: true }).locator("tbody > tr:not(.detail)");
export const dialog = (page: Page) => page.getByRole("dialog").last();

/** Asks the API, with the page's login. */
export async function api<T>(page: Page, path: string, method = "GET", data?: unknown): Promise<T> {
  const response = await page.request.fetch(`api/v1/${path}`, { method, data });
  expect(response.ok(), await response.text()).toBe(true);
  return response.json();
}

export async function addressOf(page: Page, hostname: string): Promise<string> {
  const { targets } = await api<{ targets: { hostname: string; dialled: string }[] }>(page, "targets");
  return targets.find((target) => target.hostname === hostname)?.dialled ?? "";
}

/** Points at a share of a chart's width. */
export async function pointAt(chart: Locator, share: number) {
  await chart.scrollIntoViewIfNeeded();
  const box = await chart.boundingBox();
  if (box) await chart.page().mouse.move(box.x + share * box.width, box.y + 10);
}

export const PASSWORD = "correct horse";

export async function logIn(page: Page, name: string, password = PASSWORD) {
  await field(page, "User name").fill(name);
  await field(page, "Password").fill(password);
  await button(page, "Log in").click();
}

/** Fills in a form by its labels. An array selects an option, and true ticks a checkbox. */
export async function fill(page: Page, answers: Record<string, string | [string] | true>) {
  for (const [label, answer] of Object.entries(answers)) {
    const control = field(dialog(page), label).last();
    if (answer === true) await control.check();
    else await (typeof answer === "string" ? control.fill(answer) : control.selectOption({ label: answer[0] }));
  }
}

/** Presses a button, answers the dialog that it opens, and waits until the change is made. */
export async function change(page: Page, opener: Locator, answers: Parameters<typeof fill>[1] = {}) {
  await opener.click();
  await settled(page);
  await fill(page, answers);
  await dialog(page).locator('[type="submit"]').click();
  await expect(page.getByRole("dialog")).toHaveCount(0);
}
