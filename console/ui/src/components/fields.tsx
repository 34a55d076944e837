import type { ComponentChildren, InputHTMLAttributes } from "preact";
import { useId } from "preact/hooks";

export interface Labelled {
  label: string;
  /** Hides the label from everyone but screen readers. */
  hideLabel?: boolean;
  unit?: string;
  hint?: string;
  mistake?: string;
  /** Marks a mistake that is worded elsewhere. */
  invalid?: boolean;
}

interface ControlProps {
  id: string;
  "aria-describedby": string;
  "aria-invalid": boolean;
}

function Field({
  label,
  hideLabel,
  unit,
  hint,
  mistake,
  invalid,
  children,
}: Labelled & { children: (controlProps: ControlProps) => ComponentChildren }) {
  const id = useId();
  return (
    <div class="field">
      <label for={id} class={hideLabel ? "unseen" : undefined}>
        {label}
      </label>
      <div class="control">
        {children({ id, "aria-describedby": `${id}-unit ${id}-hint`, "aria-invalid": Boolean(mistake || invalid) })}
        {unit && <span id={`${id}-unit`}>{unit}</span>}
      </div>
      {(mistake || hint) && (
        <small id={`${id}-hint`} class={mistake ? "mistake" : "muted"} role={mistake ? "alert" : undefined}>
          {mistake ?? hint}
        </small>
      )}
    </div>
  );
}

type InputProps = Labelled & {
  value: string;
  onChange: (value: string) => void;
  type?: "text" | "number" | "password" | "search" | "datetime-local";
  required?: boolean;
  readOnly?: boolean;
  placeholder?: string;
  min?: number;
  max?: number;
  step?: number | "any";
  minLength?: number;
  maxLength?: number;
  autoComplete?: string;
  autoFocus?: boolean;
  /** The id of a datalist with suggestions. */
  list?: string;
};

export function Input({ label, hideLabel, unit, hint, mistake, invalid, onChange, ...input }: InputProps) {
  const attributes = { autoComplete: "off", spellcheck: false, ...input } as InputHTMLAttributes<HTMLInputElement>;
  return (
    <Field {...{ label, hideLabel, unit, hint, mistake, invalid }}>
      {(controlProps) => <input {...attributes} {...controlProps} onInput={(event) => onChange(event.currentTarget.value)} />}
    </Field>
  );
}

export type Choices<V> = readonly (readonly [value: V, label: string])[];

export const choicesOf = <V extends string>(labels: Record<V, string>) => Object.entries(labels) as [V, string][];

type SelectProps<V> = Labelled & { required?: boolean; value: V; choices: Choices<V>; onChange: (value: V) => void };

/** A value that is not among the choices is shown as it is, and so not lost. */
export function Select<V extends string | number>({ required, value, choices, onChange, ...labelled }: SelectProps<V>) {
  const all: Choices<V> = choices.some(([choice]) => choice === value) ? choices : [...choices, [value, String(value)]];
  return (
    <Field {...labelled}>
      {(controlProps) => (
        <select
          {...controlProps}
          required={required}
          value={value}
          onChange={(event) => onChange(all[event.currentTarget.selectedIndex]?.[0] ?? value)}
        >
          {all.map(([choice, label]) => (
            <option key={choice} value={choice}>
              {label}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function Check({ label, checked, onChange }: { label: string; checked: boolean; onChange: (checked: boolean) => void }) {
  return (
    <label class="check">
      <input type="checkbox" checked={checked} onChange={(event) => onChange(event.currentTarget.checked)} />
      {label}
    </label>
  );
}

/** Makes an event handler that prevents the browser's default action, such as submitting a form. */
export const preventingDefault = (submit: () => unknown) => (event: Event) => {
  event.preventDefault();
  submit();
};
