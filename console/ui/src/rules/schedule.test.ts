import { expect, test, vi } from "vitest";
import { type Plan, savePlan } from "../plans/requests";
import { type Outcome, saveRules } from "./requests";
import { schedule } from "./schedule";

vi.mock("../plans/requests", () => ({ savePlan: vi.fn(async () => ({ name: "p", parts: [] as Plan["parts"] })) }));
vi.mock("./requests", () => ({ saveRules: vi.fn() }));

const shop = { app: "shop", kind: "flow" } as const;
const edit = { ifVersion: 3, baseVersion: 2, rules: [{ resource: "mine" }] };

test("a plan that was edited on an older version keeps what others have saved since", async () => {
  const rules: Outcome["rules"] = [{ resource: "mine" }, { resource: "theirs" }];
  vi.mocked(saveRules).mockResolvedValue({ rules } as Outcome);
  await schedule(shop, edit, 60);
  expect(saveRules).toHaveBeenLastCalledWith(shop, expect.objectContaining({ dryRun: true }));
  expect(savePlan).toHaveBeenLastCalledWith({ at: "1970-01-01T00:01:00Z", parts: [{ ...shop, rules, ifVersion: 3 }] });
});

test("two changes of one rule are shown, and make no plan", async () => {
  vi.mocked(savePlan).mockClear();
  vi.mocked(saveRules).mockResolvedValue({ conflicts: [{ subject: "mine" }] } as Outcome);
  expect((await schedule(shop, edit, 60)).conflicts).toHaveLength(1);
  expect(savePlan).not.toHaveBeenCalled();
});
