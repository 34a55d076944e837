import { computed, effect, signal } from "@preact/signals";

/** Returns null if the browser blocks the use of localStorage. */
export function attempt<T>(use: () => T) {
  try {
    return use();
  } catch {
    return null;
  }
}

/** A setting kept in localStorage, or only in memory if the browser blocks that. */
function preference(name: string, initial: string) {
  const key = `muster.${name}`;
  const choice = signal(attempt(() => localStorage.getItem(key)) ?? initial);
  return {
    get: () => choice.value,
    set(value: string) {
      choice.value = value;
      attempt(() => localStorage.setItem(key, value));
    },
  };
}

export const language = preference("language", navigator.language.startsWith("zh") ? "zh-CN" : "en");
export const theme = preference("theme", "system");
export const browserZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
/** For links that name no zone. */
export const defaultZone = preference("zone", browserZone);

const darkQuery = matchMedia("(prefers-color-scheme: dark)");
const systemIsDark = signal(darkQuery.matches);
darkQuery.addEventListener("change", (event) => {
  systemIsDark.value = event.matches;
});

export const isDark = computed(() => (theme.get() === "system" ? systemIsDark.value : theme.get() === "dark"));
isDark.subscribe((dark) => {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
});
effect(() => {
  document.documentElement.lang = language.get();
});
