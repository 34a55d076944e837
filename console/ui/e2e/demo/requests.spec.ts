// Delays and fails each request of a page in turn. The page must always say so.
import type { Page, Route } from "@playwright/test";
import { expect, settled, test } from "../fixture";
import { demoStarted, everyPage, REQUESTS } from "./pages";

const CAUSE = "this request was made to fail";
const NO_ANSWER = "Muster does not answer";

const WEEK_MS = 7 * 86400_000;

/** Moves the request's range, if it has one, so that it ends at the given time. The page's clock may be far ahead. */
async function askNode(route: Route, endMs: number) {
  const url = new URL(route.request().url());
  const timeOf = (name: string) => Date.parse(url.searchParams.get(name) ?? "");
  const shift = 1000 * Math.floor(endMs / 1000) - timeOf("to");
  for (const name of Number.isNaN(shift) ? [] : ["from", "to"]) url.searchParams.set(name, new Date(timeOf(name) + shift).toISOString());
  const response = await route.fetch({ url: url.href });
  return { status: response.status(), body: await response.text() };
}

type Treatment = "answer" | "delay" | "fail";

/** Stands between a page and the node. It repeats the node's first answers, so the page's clock can be set ahead. */
class Network {
  /** The kinds of request that have been sent. */
  readonly seen = new Set<string>();
  private readonly answers = new Map<string, Promise<{ status: number; body: string }>>();
  private readonly delayed: Route[] = [];
  private chosen: { kind?: string; treatment: Treatment } = { treatment: "answer" };

  async treat(kind: string, treatment: Treatment) {
    this.chosen = { kind, treatment };
    await Promise.all(this.delayed.splice(0).map((route) => this.handle(route)));
  }

  isDelaying = () => this.delayed.length > 0;

  async handle(route: Route) {
    const url = new URL(route.request().url());
    const lastWeek = Date.now() - Date.parse(url.searchParams.get("to") ?? "") > WEEK_MS / 2 ? " of last week" : "";
    const without = (...names: string[]) => {
      for (const name of names) url.searchParams.delete(name);
      return url.pathname + url.search + lastWeek;
    };
    const [question, kind] = [without("from", "to"), without("app", "resource", "machine", "version")];
    this.seen.add(kind);
    const treatment = kind === this.chosen.kind ? this.chosen.treatment : "answer";
    if (treatment === "delay") return void this.delayed.push(route);
    if (treatment === "fail") return route.fulfill({ status: 503, contentType: "application/problem+json", json: { detail: CAUSE } });
    const answer = this.answers.get(question) ?? askNode(route, Date.now() - (lastWeek ? WEEK_MS : 0));
    this.answers.set(question, answer);
    await route.fulfill({ ...(await answer), contentType: "application/json" });
  }
}

const main = (page: Page) => page.getByRole("main");

/** Sets the page's clock ahead until the check holds. */
const later = (page: Page, check: (options: { timeout: number }) => Promise<void>) =>
  expect(async () => {
    await page.clock.fastForward(61_000);
    await check({ timeout: 2000 });
  }).toPass({ timeout: 60_000, intervals: [0] });

/** Waits until the page has stopped sending new kinds of request, and returns those that it has sent. */
async function kindsSent(page: Page, network: Network): Promise<string[]> {
  for (let count = -1; count < network.seen.size; ) {
    count = network.seen.size;
    await settled(page);
    // Some requests follow a pause in scrolling.
    await page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 200)));
  }
  const kinds = [...network.seen];
  network.seen.clear();
  return kinds;
}

async function open(page: Page, address: string) {
  await page.evaluate(() => location.assign("#/nowhere"));
  await expect(page.locator("h1")).toHaveText("No such page");
  await page.evaluate((to) => location.assign(to), address);
}

async function watch(page: Page): Promise<Network> {
  const network = new Network();
  await page.clock.install();
  await page.route(REQUESTS, (route) => network.handle(route));
  return network;
}

test.beforeEach(({ page, expected }) => {
  expected.push(/status of 503/);
  return demoStarted(page);
});

test.afterEach(({ page }) => page.unrouteAll({ behavior: "ignoreErrors" }));

test.use({ viewport: { width: 1000, height: 900 } });

test("each request of a page is said to be loading, failed and stale", async ({ page }) => {
  test.setTimeout(20 * 60_000);
  const { editor, nowhere, ...every } = await everyPage(page);
  // All pages take minutes. An app's page has panels, panels within panels, and requests without one.
  const pages = process.env.MUSTER_EVERY_PAGE ? { ...every, first: "#/machines?app=new" } : { app: String(every.app) };
  const network = await watch(page);
  await page.goto(String(nowhere));
  await kindsSent(page, network);
  for (const [name, address] of Object.entries(pages)) {
    network.seen.clear();
    await open(page, address);
    const kinds = (await kindsSent(page, network)).filter((kind) => !kind.endsWith("/session"));
    // An app's page without data would not ask for its marks and trends.
    expect(kinds.length, name).toBeGreaterThan(name === "app" ? 7 : 0);
    await page.clock.fastForward(61_000);
    const repeated = await kindsSent(page, network);
    for (const kind of kinds) {
      await test.step(`${name}: ${kind}`, async () => {
        if (repeated.includes(kind)) {
          // Only what has been loaded can go stale.
          network.seen.clear();
          await kindsSent(page, network);
          await network.treat(kind, "fail");
          await later(page, (soon) => expect(main(page)).toContainText(new RegExp(`Stale.*${CAUSE}`), soon));
        }
        await network.treat(kind, "delay");
        await open(page, address);
        await expect.poll(network.isDelaying, { intervals: [20] }).toBe(true);
        // If this test itself stalls, the page gives up on the answer.
        await expect(main(page)).toContainText(new RegExp(`Loading.*…|${NO_ANSWER}`));
        await network.treat(kind, "fail");
        await expect(main(page)).toContainText(CAUSE);
        await network.treat(kind, "answer");
        await later(page, (soon) => expect(main(page)).not.toContainText(CAUSE, soon));
      });
    }
  }
});

test("an answer that never comes makes the page stale, and is asked for again", async ({ page }) => {
  const network = await watch(page);
  await network.treat("/api/v1/session", "delay");
  await page.goto("#/users");
  await expect(main(page)).toContainText(new RegExp(`Loading…|${NO_ANSWER}`));
  await network.treat("/api/v1/session", "fail");
  await expect(main(page)).toContainText(CAUSE);
  await network.treat("/api/v1/session", "answer");
  await later(page, (soon) => expect(main(page)).toContainText("There is no local user", soon));

  await network.treat("/api/v1/users", "delay");
  await later(page, (soon) => expect(main(page)).toContainText(new RegExp(`Stale.*${NO_ANSWER}`), soon));
  network.seen.clear();
  await later(page, (soon) => expect.poll(() => [...network.seen], soon).toContain("/api/v1/users"));
});
