import type { ComponentChildren } from "preact";

export interface Tab {
  label: ComponentChildren;
  href: string;
  current: boolean;
}

/** Tabs that are false are left out. */
export function Tabs({ name, tabs, className = "tabs" }: { name: string; tabs: (Tab | false)[]; className?: "tabs" | "pills" }) {
  return (
    <nav class={className} aria-label={name}>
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
