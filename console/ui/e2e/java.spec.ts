// The app "shop" is two real Sentinel services with every module. MUSTER_COMMAND_PORT is the first one's.
import type { Page } from "@playwright/test";
import { button, change, dialog, expect, field, fill, link, rows, test } from "./fixture";

test.describe.configure({ mode: "serial" });

const held = async (page: Page, command: string) =>
  (await page.request.get(`http://127.0.0.1:${process.env.MUSTER_COMMAND_PORT}/${command}`)).text();

async function publish(page: Page, version: number, verified = 2) {
  await button(page, "Review").click();
  await button(page, "Publish").click();
  await expect(page.getByText(`Version ${version}: ${verified} of 2 verified`)).toBeVisible();
}

test("a rule added from the call tree waits for the adoption", async ({ page, expected }) => {
  await page.goto(`#/machine?app=shop&machine=127.0.0.1:${process.env.MUSTER_COMMAND_PORT}`);
  await link(rows(page, "Call tree").filter({ hasText: "bursts" }), "Add a rule").click();
  await button(page, "Adopt the rules").click();
  await expect(dialog(page)).toContainText("API groups: 0 rules");
  await button(dialog(page), "Adopt the rules").click();
  await expect(field(page, "Resource")).toHaveValue("bursts");
  await fill(page, {
    "Count across machines, by a token server": true,
    "The limit is": ["The total"],
    "Limit for the whole app": "7.5",
    "Flow id": "9007199254740993",
  });
  await publish(page, 2, 0);
  await expect(page.getByText("Held, but not in force")).toHaveCount(2);
  expect(await held(page, "getRules?type=flow")).toMatch(/"flowId":9007199254740993,.*"thresholdType":1.*"count":7.5/);

  await link(page, "Edit").click();
  await fill(page, { "Past the limit": ["Reject, after warming up"], "Warm up for": "20" });
  expected.push(/status of 4(00|22)/);
  await button(page, "Review").click();
  await expect(field(page, "Past the limit")).toHaveAttribute("aria-invalid", "true");
  await fill(page, { "Past the limit": ["Reject at once"], "Limit for the whole app": "20" });
  await publish(page, 3, 0);
  await expect.poll(() => held(page, "getRules?type=flow")).toMatch(/"flowId":9007199254740993,.*"count":20/);
});

test("a limit takes the name that the service uses, and a name that no machine knows is flagged", async ({ page, expected }) => {
  expected.push(/status of 404.*rules\/replay/);
  await page.goto(`#/machine?app=shop&machine=127.0.0.1:${process.env.MUSTER_COMMAND_PORT}`);
  await expect(link(rows(page, "Call tree"), "one|two")).toHaveAttribute("href", /resource=one_two/);
  await page.goto("#/rules?app=shop&kind=flow&edit=limit&resource=one_two");
  await expect(field(page, "Resource")).toHaveValue("one|two");
  await fill(page, { Resource: "one_two", "Limit per machine": "5" });
  await button(page, "Review").click();
  await expect(dialog(page)).toContainText('did you mean "one|two"?');
  page.once("dialog", (question) => question.accept());
  await button(page, "Cancel").click();
});

interface Case {
  kind: string;
  /** A button that is pressed first. */
  more?: string;
  answers: Parameters<typeof fill>[1];
  sentence: string;
  command: string;
  rule: object;
}

const CASES: Case[] = [
  {
    kind: "degrade",
    answers: { Resource: "查询订单", "Trip on": ["Share of errors"], "Trip past": "7", "Then reject for": "30" },
    sentence: "Rejects for 30 s when over 7% of calls fail, of at least 5 in 1,000 ms",
    command: "getRules?type=degrade",
    rule: { resource: "查询订单", grade: 1, count: 0.07, timeWindow: 30 },
  },
  {
    kind: "system",
    answers: { "CPU usage": "100" },
    sentence: "CPU up to 100%",
    command: "getRules?type=system",
    rule: { highestCpuUsage: 1, qps: -1, avgRt: -1 },
  },
  {
    kind: "authority",
    answers: { Resource: "a+b", "Let in": ["All but these callers"], Callers: "batch， crawler" },
    sentence: "Rejects batch, crawler",
    command: "getRules?type=authority",
    rule: { resource: "a+b", strategy: 1, limitApp: "batch,crawler" },
  },
  {
    kind: "param-flow",
    more: "Add a value",
    answers: { Resource: "100%", Argument: "1", "Limit per machine": "20", "In every": "10", Value: "42", Type: ["long"], Limit: "3" },
    sentence: "20 calls in 10 s on each machine, for each value of argument 1, 3 for 42",
    command: "getParamFlowRules",
    rule: {
      resource: "100%",
      paramIdx: 1,
      count: 20,
      durationInSec: 10,
      paramFlowItemList: [{ object: "42", classType: "long", count: 3 }],
    },
  },
  {
    kind: "gateway-api",
    answers: { "API group": "orders", Path: "/order/\\d+", Match: ["Regular expression"] },
    sentence: "~ /order/\\d+",
    command: "gateway/getApiDefinitions",
    rule: { apiName: "orders", predicateItems: [{ pattern: "/order/\\d+", matchStrategy: 2 }] },
  },
  {
    kind: "gateway-flow",
    answers: {
      "Applies to": ["An API group"],
      "API group": "orders",
      "Limit per machine": "9",
      "Count by a part of the request": true,
      Part: ["Header"],
      "Its name": "X-Shop",
    },
    sentence: "9 calls a second on each machine, for the API group, by Header X-Shop",
    command: "gateway/getRules",
    rule: { resource: "orders", resourceMode: 1, count: 9, paramItem: { parseStrategy: 2, fieldName: "X-Shop" } },
  },
];

test("each kind's form makes the rule that it says", async ({ page }) => {
  for (const { kind, more, answers, sentence, command, rule } of CASES) {
    await page.goto(`#/rules?app=shop&kind=${kind}&edit=new`);
    if (more) await button(page, more).click();
    await fill(page, answers);
    await publish(page, 2);
    await expect(rows(page, "Rules")).toContainText([sentence]);
    expect(JSON.parse(await held(page, command))).toMatchObject([rule]);
  }
});

test("a mistake is shown at its field, and a rule can be removed", async ({ page, expected }) => {
  expected.push(/status of 4(00|22)/);
  await page.goto("#/rules?app=shop&kind=degrade&edit=1");
  await fill(page, { Resource: " " });
  await button(page, "Review").click();
  await expect(field(page, "Resource")).toHaveAttribute("aria-invalid", "true");
  page.once("dialog", (question) => question.accept());
  await button(page, "Cancel").click();
  await link(page, "Remove").click();
  await button(page, "Publish").click();
  await expect.poll(() => held(page, "getRules?type=degrade")).toBe("[]");
});

test("a token server is assigned, and its client connects", async ({ page }) => {
  await page.goto("#/token-servers?app=shop");
  await change(page, button(page, "Assign a token server"), { Port: String(process.env.MUSTER_TOKEN_PORT) });
  await expect(rows(page, "Token servers")).toHaveText([/Token ServerPort \d+/, /Client, connected/]);
  await page.goto("#/rules?app=shop&kind=flow");
  await expect(page.getByText("Version 3: 2 of 2 verified")).toBeVisible();
  await page.goto("#/token-servers?app=shop");
  await change(page, button(page, "Unassign").last());
  await expect(rows(page, "Token servers").last()).toContainText("Not assigned");
});
