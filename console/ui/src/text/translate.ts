import { language } from "../view/preferences";
import { chinese } from "./chinese";

const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });

/**
 * Translates an English text. The text is the key in chinese.ts, so one without a translation does not compile.
 * `{name}` takes a value, and `{name|one|many}` picks a word by it.
 */
export function t(text: keyof typeof chinese, values: Record<string, string | number> = {}): string {
  const template = language.get() === "zh-CN" ? chinese[text] : text;
  return template.replace(/\{(\w+)(?:\|(.*?)\|(.*?))?\}/g, (_, name: string, one?: string, many?: string) => {
    const value = values[name] ?? "";
    if (one !== undefined) return value === 1 ? one : (many ?? "");
    return typeof value === "number" ? grouped.format(value) : value;
  });
}

/** The label for a code from the API. An unknown code, as a later release may send, is shown as it is. */
export function labelFor(code: string, words: Record<string, string>): string {
  return (Object.hasOwn(words, code) && words[code]) || code;
}
