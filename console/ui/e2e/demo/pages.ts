import type { Page } from "@playwright/test";
import { addressOf, api, expect } from "../fixture";

export const ORDERS = "#/resource?app=shop&resource=POST:/orders";

/** Waits until the demo has adopted the shop's rules, and has tried to fetch from its failing machine. */
export async function demoStarted(page: Page) {
  await expect.poll(async () => JSON.stringify(await api(page, "rules/status?app=shop&kind=flow"))).toContain("4 of 4 verified");
  await expect.poll(async () => JSON.stringify(await api(page, "targets?app=payments"))).toContain("hung_up");
}

/** The demo's short names, and long ones such as real fleets have. The first also renames the app's hosts. */
const LONG_NAMES = [
  ["payments", "merchant-settlement-payments-gateway-service-7d9f8b6c5d"],
  ["GET:/", "GET:/api/v2/merchants/{merchantId}/storefront/"],
  ["POST:/", "POST:/api/v2/merchants/{merchantId}/storefront/"],
] as const;

export const lengthened = (text: string) => LONG_NAMES.reduce((all, [short, long]) => all.replaceAll(short, long), text);

/** Matches all of the API but its stream, which has no whole answer to pass on. */
export const REQUESTS = /\/api\/v1\/(?!live\?)/;

/** Makes the page see long names, without changing the node that other tests share. */
export async function withLongNames(page: Page) {
  const shortened = (text: string) => LONG_NAMES.reduce((all, [short, long]) => all.replaceAll(long, short), text);
  await page.route(REQUESTS, async (route) => {
    const sent = route.request().postData();
    const url = new URL(route.request().url());
    url.search = String(new URLSearchParams([...url.searchParams].map(([name, value]) => [name, shortened(value)])));
    // A request fails here only if the page has given it up, or has closed.
    await route
      .fetch({ url: url.href, postData: sent ? shortened(sent) : undefined })
      .then(async (response) => route.fulfill({ response, body: lengthened(await response.text()) }))
      .catch(() => {});
  });
}

/** Leaves a plan that is cancelled, so that it changes no rule and stands in no test's way. */
async function cancelledPlan(page: Page): Promise<string> {
  const name = "Spring sale";
  const parts = [{ app: "shop", kind: "flow", set: [{ resource: "POST:/orders", count: 300 }] }];
  await api(page, "rules/plan", "PUT", { name, at: "+30d", expiresIn: "3h", parts });
  await api(page, `rules/plan/undo?name=${name}`, "POST", {});
  return name;
}

/** A link to every page, by a name for its screenshot. */
export async function everyPage(page: Page): Promise<Record<string, string>> {
  return {
    fleet: "#/",
    search: "#/?list=resources&q=rt>10",
    app: "#/app?app=shop",
    resource: `${ORDERS}&compare=week`,
    machines: "#/machines",
    machine: `#/machine?app=shop&resource=POST:/orders&machine=${await addressOf(page, "shop-3")}`,
    rules: "#/rules?app=shop",
    editor: "#/rules?app=shop&edit=1",
    observed: "#/rules?app=gateway&kind=gateway-flow",
    review: "#/review",
    suggestion: "#/suggestion?app=shop&resource=POST:/orders",
    plans: "#/plans",
    plan: `#/plans?plan=${await cancelledPlan(page)}`,
    "plan-editor": "#/plans?add=1",
    "token-servers": "#/token-servers?app=shop",
    alerts: "#/alerts",
    "alert-list": "#/alert-list?app=shop",
    "alert-editor": "#/alert-list?app=shop&resource=POST:/orders&add=1",
    silences: "#/silences",
    receivers: "#/receivers?add=1",
    cluster: "#/cluster",
    shards: "#/shards?job=fetch",
    inventory: "#/inventory?kind=endpoint",
    audit: "#/audit",
    users: "#/users",
    tokens: "#/tokens",
    nowhere: "#/nowhere",
  };
}
