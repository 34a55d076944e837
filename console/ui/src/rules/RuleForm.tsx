import { useState } from "preact/hooks";
import { exactNumber } from "../api/client";
import { Check, Input, Select } from "../components/fields";
import { t } from "../text/translate";
import type { Field } from "./forms";
import { listIn, type Rule, same, valueAt, withValue } from "./rule";

/** What the server found wrong, and where. */
export interface Mistake {
  path: string;
  text: string;
}

interface ControlProps<F = Field> {
  field: F;
  value: unknown;
  mistake?: string;
  onChange: (value: unknown) => void;
}

/** Removes floating-point noise, as in 0.07 * 100. */
const rounded = (value: number) => Number(value.toPrecision(15));

function NumberControl({ field, value, mistake, onChange }: ControlProps<Extract<Field, { type: "number" }>>) {
  const { label, hint, unit, min, max, scale, unset, integer } = field;
  const parse = (text: string) => {
    if (text === "") return unset;
    if (scale) return rounded(Number(text) / scale);
    return /^[1-9]\d*$/.test(text) ? exactNumber(text) : Number(text);
  };
  // Text such as "1.0" is shown as typed while it still parses to the value.
  const [typed, setTyped] = useState("");
  const written = value == null || value === unset ? "" : String(scale ? rounded(Number(value) * scale) : value);
  const type = (text: string) => {
    setTyped(text);
    onChange(parse(text));
  };
  return (
    <Input
      type="number"
      {...{ label, hint, unit, min, max, mistake }}
      required={unset === undefined}
      step={integer ? 1 : "any"}
      value={same(parse(typed), value) ? typed : written}
      onChange={type}
    />
  );
}

function ListControl({ field, value, mistake, onChange }: ControlProps<Extract<Field, { type: "list" }>>) {
  const items = listIn(value);
  return (
    <fieldset class="stack">
      <legend>{field.label}</legend>
      {items.map((item, i) => (
        <div class="item">
          <RuleForm
            fields={field.fields}
            rule={item}
            onChange={(path, changed) => onChange(items.with(i, withValue(item, path, changed)))}
          />
          <button type="button" onClick={() => onChange(items.toSpliced(i, 1))}>
            {t("Remove")}
          </button>
        </div>
      ))}
      {mistake && (
        <small class="mistake" role="alert">
          {mistake}
        </small>
      )}
      <button type="button" class="more" onClick={() => onChange([...items, field.item])}>
        {field.add}
      </button>
    </fieldset>
  );
}

function Control({ field, ...control }: ControlProps) {
  const { value, onChange } = control;
  const labelled = { label: field.label, hint: field.hint, mistake: control.mistake };
  switch (field.type) {
    case "text":
      return (
        <Input
          {...labelled}
          required={!field.optional}
          value={String(value ?? "")}
          onChange={(text) => onChange((field.normalize?.(text) ?? text) || undefined)}
        />
      );
    case "number":
      return <NumberControl field={field} {...control} />;
    case "choice":
      return (
        <Select {...labelled} choices={field.choices} value={typeof value === "string" ? value : Number(value ?? 0)} onChange={onChange} />
      );
    case "check":
      return (
        <Check label={field.label} checked={Boolean(value)} onChange={(on) => onChange(field.on ? (on ? field.on : undefined) : on)} />
      );
    case "list":
      return <ListControl field={field} {...control} />;
  }
}

/** Whether the form can show the mistake at that field. */
export const showsMistake = (field: Field, { path }: Mistake) =>
  field.type !== "check" && (path === field.path || (field.type === "list" && path.startsWith(field.path)));

interface FormProps {
  fields: Field[];
  rule: Rule;
  mistake?: Mistake;
  onChange: (path: string, value: unknown) => void;
}

export function RuleForm({ fields, rule, mistake, onChange }: FormProps) {
  return (
    <div class="fields">
      {fields.map((field) => (
        <Control
          key={field.path}
          field={field}
          value={valueAt(rule, field.path)}
          mistake={mistake && showsMistake(field, mistake) ? mistake.text : undefined}
          onChange={(value) => onChange(field.path, value)}
        />
      ))}
    </div>
  );
}
