import { afterEach, expect, test, vi } from "vitest";
import { api } from "../api/client";
import { language } from "../view/preferences";
import { said } from "./messages";

vi.setConfig({ testTimeout: 60_000 });
afterEach(() => void vi.restoreAllMocks());

/** Answers each text in upper case, and returns the requests. */
function node(failures = 0) {
  const requests: string[][] = [];
  const answer = async (_: string, { body: { texts } }: { body: { texts: string[] } }) => {
    if (requests.push(texts) <= failures) throw new Error("no answer");
    return { data: { messages: texts.map((text) => ({ chinese: text.toUpperCase() })) } };
  };
  vi.spyOn(api, "POST").mockImplementation(answer as never);
  return requests;
}

test("only a Chinese reader asks, once for each text, and within the route's limits", async () => {
  const requests = node();
  expect(said("english")).toBe("english");
  language.set("zh-CN");
  const texts = [...Array.from({ length: 150 }, (_, i) => `a${i}`), "b".repeat(9000), "c".repeat(9000)];
  expect([...texts, ...texts].map(said)).toEqual([...texts, ...texts]);
  await vi.waitUntil(() => texts.every((text) => said(text) === text.toUpperCase()), 60_000);
  expect(requests.flat().sort()).toEqual(texts.sort());
  expect(requests.filter((asked) => asked.length > 100 || asked.join().length > 16_000)).toEqual([]);
});

test("a message stays in English while the node does not answer, and is asked for again", async () => {
  const requests = node(1);
  language.set("zh-CN");
  await vi.waitUntil(() => said("down") === "DOWN", 60_000);
  expect(requests).toEqual([["down"], ["down"]]);
});

test("no page shows the node's text as English by itself: it uses Message", () => {
  const sources = import.meta.glob<string>("../**/*.tsx", { query: "?raw", import: "default", eager: true });
  const marking = Object.keys(sources).filter((path) => sources[path]?.includes('lang="en"'));
  // That one shows a crash of the page itself.
  expect(marking).toEqual(["../shell/routes.tsx"]);
});
