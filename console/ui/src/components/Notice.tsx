import type { ComponentChildren } from "preact";

export type Tone = "good" | "warn" | "bad" | "info" | "quiet";

const SHAPES: Record<Tone, string> = {
  good: "M3 8.5l3.2 3.2L13 4.8",
  warn: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  bad: "M4 4l8 8M12 4l-8 8",
  info: "M8 1.75a6.25 6.25 0 100 12.5 6.25 6.25 0 000-12.5zM8 7.5V11M8 5v.1",
  quiet: "M4 8h8",
};

/** Each tone has its own shape, so that colour is never the only signal. */
export function ToneIcon({ tone }: { tone: Tone }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={SHAPES[tone]} />
    </svg>
  );
}

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }) {
  return (
    <span class={`badge ${tone}`}>
      <ToneIcon tone={tone} />
      {children}
    </span>
  );
}

interface NoticeProps {
  tone: Tone;
  title?: string;
  /** Stops screen readers from announcing it, for pages with many notices. */
  quiet?: boolean;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Notice({ tone, title, quiet, actions, children }: NoticeProps) {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" && !quiet ? "alert" : undefined}>
      <ToneIcon tone={tone} />
      <div class="grow">
        {title && <strong>{title}</strong>}
        {children}
      </div>
      {actions && <div class="row">{actions}</div>}
    </div>
  );
}

/** Shown in place of an empty list, with advice on what to do. */
export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children}
    </div>
  );
}
