// Provides the few browser globals that the view modules use, and starts each test from the same view.
import { beforeEach, vi } from "vitest";

vi.stubGlobal("navigator", { language: "en" });
vi.stubGlobal("matchMedia", () => ({ matches: false, addEventListener() {} }));
vi.stubGlobal("document", { documentElement: { dataset: {} } });
vi.stubGlobal("location", new URL("http://127.0.0.1/"));
vi.stubGlobal("history", {
  state: null,
  pushState(state: unknown, _: string, link: string) {
    this.state = state;
    location.hash = link;
  },
});
// Node.js 20 lacks this.
Map.groupBy ??= <Key, Item>(items: Iterable<Item>, keyOf: (item: Item, index: number) => Key) =>
  [...items].reduce((groups, item, i) => groups.set(keyOf(item, i), [...(groups.get(keyOf(item, i)) ?? []), item]), new Map<Key, Item[]>());

const { noteServerDate } = await import("./src/view/clock");
const { navigate } = await import("./src/view/location");
const { defaultZone, language } = await import("./src/view/preferences");

beforeEach(() => {
  vi.setSystemTime("2026-01-31T12:00:00Z");
  noteServerDate(new Date().toUTCString());
  language.set("en");
  defaultZone.set("UTC");
  navigate("#/");
});
