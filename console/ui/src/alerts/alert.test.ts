import { expect, test } from "vitest";
import { fromTemplate, toSave } from "./alert";

const orders = { app: "shop", resource: "POST:/orders" };

test("a name that looks like a condition stays a name", () => {
  const { when, name } = fromTemplate("blocks", { app: "or", resource: 'a" or app != "b\\' }, []);
  expect(when).toBe('app = "or" and resource = "a\\" or app != \\"b\\\\" and block > 0');
  expect(name).toBe("or-a-or-app-b-blocks");
});

test("a template names a resource only where its watch has one", () => {
  expect(fromTemplate("not-collected", orders, [])).toMatchObject({ name: "shop-not-collected", watch: "collection", when: "app = shop" });
  expect(fromTemplate("fell", orders, [])).toMatchObject({ watch: undefined, when: expect.stringContaining("resource = POST:/orders") });
  expect(fromTemplate("fell", { app: "", resource: "" }, [])).toMatchObject({
    name: "fell",
    watch: "app",
    when: expect.stringMatching(/^week/),
  });
});

test("a proposed name is free, short enough, and replaces no default alert", () => {
  expect(fromTemplate("blocks", orders, ["shop-POST-orders-blocks"]).name).toBe("shop-POST-orders-blocks-2");
  expect(fromTemplate("blocks", { app: "default", resource: "" }, []).name).toBe("default-blocks-2");
  expect(fromTemplate("rules-not-in-force", { app: "订".repeat(300), resource: "" }, []).name).toMatch(/^订{72}-rules-not-in-force$/);
});

test("what is empty, or not for the watch, is not saved", () => {
  const draft = { name: " a ", when: " ", over: "1m", before: "5m", for: "", receivers: [], disabled: false };
  expect(toSave(draft)).toEqual({ name: "a", over: "1m" });
  expect(toSave({ ...draft, watch: "expiry" })).toEqual({ name: "a", watch: "expiry", before: "5m" });
});
