import type { Page } from "@playwright/test";
import { addressOf, api, expect } from "../fixture";

export const ORDERS = "#/resource?app=shop&resource=POST:/orders";

/** Waits until the demo has adopted the shop's rules, and has tried to fetch from its failing machine. */
export async function demoStarted(page: Page) {
  await expect.poll(async () => JSON.stringify(await api(page, "rules/status?app=shop&kind=flow"))).toContain("4 of 4 verified");
  await expect.poll(async () => JSON.stringify(await api(page, "targets?app=payments"))).toContain("hung_up");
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
    "token-servers": "#/token-servers?app=shop",
    cluster: "#/cluster",
    shards: "#/shards?job=fetch",
    inventory: "#/inventory?kind=endpoint",
    audit: "#/audit",
    users: "#/users",
    tokens: "#/tokens",
    nowhere: "#/nowhere",
  };
}
