// The node words its messages in English, and translates them on request. So no reader downloads a catalogue.
import { type Signal, signal } from "@preact/signals";
import { api, body } from "../api/client";
import { language } from "../view/preferences";

/** The limits of the route are 100 texts and 16 KiB. */
const [MAX_TEXTS, MAX_BYTES] = [100, 16_000];
const MAX_REMEMBERED = 5000;

const translations = new Map<string, Signal<string>>();
const waiting: string[] = [];

const bytesOf = (texts: string[]) => new TextEncoder().encode(JSON.stringify(texts)).length;

async function translate(texts: string[]): Promise<void> {
  if (texts.length > MAX_TEXTS || bytesOf(texts) > MAX_BYTES) {
    if (texts.length > 1) await Promise.all([translate(texts.splice(0, texts.length >> 1)), translate(texts)]);
    return;
  }
  try {
    const { messages } = await body(api.POST("/messages", { body: { texts } }));
    for (const [i, text] of texts.entries()) {
      const translation = translations.get(text);
      if (translation) translation.value = messages[i]?.chinese ?? text;
    }
  } catch {
    // They stay in English, and the next rendering asks again.
    for (const text of texts) translations.delete(text);
  }
}

/** A message of the node in the reader's language, or in English until that arrives. Never give it a user's own text. */
export function said(text: string): string {
  if (!text || language.get() !== "zh-CN") return text;
  let translation = translations.get(text);
  if (!translation) {
    if (translations.size >= MAX_REMEMBERED) translations.clear();
    translation = signal(text);
    translations.set(text, translation);
    if (waiting.push(text) === 1) queueMicrotask(() => void translate(waiting.splice(0)));
  }
  return translation.value;
}
