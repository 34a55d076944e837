import { expect, test } from "vitest";
import { language } from "../view/preferences";
import { chinese } from "./chinese";
import { labelFor, t } from "./translate";

test("numbers are grouped, and choose between singular and plural", () => {
  expect(t("{n} {n|shard|shards}", { n: 1 })).toBe("1 shard");
  expect(t("{n} {n|shard|shards}", { n: 1200 })).toBe("1,200 shards");
});

test("a value is inserted as it is, even if it looks like a placeholder", () => {
  expect(t("Remove {name}", { name: "{name} $&" })).toBe("Remove {name} $&");
});

test("the chosen language is used", () => {
  language.set("zh-CN");
  expect(t("Cancel")).toBe("取消");
});

test("every translation has the placeholders of its English text", () => {
  const placeholders = (text: string) => new Set(text.match(/(?<=\{)\w+/g));
  for (const [english, translation] of Object.entries(chinese)) expect(placeholders(translation), english).toEqual(placeholders(english));
});

test("an unknown code is its own label", () => {
  expect(["ok", "new", "constructor"].map((code) => labelFor(code, { ok: "Fine" }))).toEqual(["Fine", "new", "constructor"]);
});
