import { expect, test } from "vitest";
import { caller, may, mayAnywhere } from "./session";

test("a role includes the lower ones, and holds only on its app", () => {
  caller.value = { name: "bob", means: "password", roles: [{ role: "editor", app: "shop" }] };
  expect([may("viewer", "shop"), may("editor", "shop"), mayAnywhere("editor")]).toEqual([true, true, true]);
  expect([may("admin", "shop"), may("viewer", "cart"), may("viewer"), mayAnywhere("admin")]).toEqual([false, false, false, false]);
});

test("a role without an app holds everywhere", () => {
  caller.value = { name: "ada", means: "password", roles: [{ role: "admin" }] };
  expect([may("admin"), may("editor", "cart")]).toEqual([true, true]);
});

test("nothing is allowed before logging in", () => {
  caller.value = undefined;
  expect(mayAnywhere("viewer")).toBe(false);
});
