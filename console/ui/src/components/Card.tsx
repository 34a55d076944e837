import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";

interface CardProps {
  title: string;
  /** Shown beside the title. */
  note?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, note, actions, children }: CardProps) {
  const id = useId();
  return (
    <section class="card stack" aria-labelledby={id}>
      <div class="row">
        <h2 id={id}>{title}</h2>
        <span class="muted grow">{note}</span>
        {actions}
      </div>
      {children}
    </section>
  );
}

export interface Figure {
  label: string;
  value: ComponentChildren;
  note?: string;
}

/** A row of labelled values. `plain` uses small type, for facts that are not totals. */
export function Figures({ of, plain }: { of: Figure[]; plain?: boolean }) {
  return (
    <dl class={plain ? "figures plain" : "figures"}>
      {of.map(({ label, value, note }) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>
            <b>{value}</b> <span class="muted">{note}</span>
          </dd>
        </div>
      ))}
    </dl>
  );
}
