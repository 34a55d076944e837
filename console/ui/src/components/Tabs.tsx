import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

export interface Tab {
  label: ComponentChildren;
  href: string;
  current: boolean;
}

/** Tabs that are false are left out. */
export function Tabs({ name, tabs, className = "tabs" }: { name: string; tabs: (Tab | false)[]; className?: "tabs" | "pills" }) {
  const nav = useRef<HTMLElement>(null);
  // Where the tabs do not fit, the current one is scrolled to the middle.
  useLayoutEffect(() => {
    const [all, current] = [nav.current, nav.current?.querySelector("[aria-current]")].map((element) => element?.getBoundingClientRect());
    if (all && current) nav.current?.scrollBy((current.left + current.right - all.left - all.right) / 2, 0);
  }, [tabs.findIndex((tab) => tab !== false && tab.current)]);
  return (
    <nav ref={nav} class={className} aria-label={name}>
      {tabs.map(
        (tab) =>
          tab && (
            <a href={tab.href} aria-current={tab.current ? "page" : undefined}>
              {tab.label}
            </a>
          ),
      )}
    </nav>
  );
}
