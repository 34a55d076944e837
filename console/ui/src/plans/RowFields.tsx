import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { Input } from "../components/fields";
import { useTargetApps } from "../machines/targets";
import { kindText } from "../rules/describe";
import { t } from "../text/translate";
import { BLANK, isBlank, type Mistake, pastedRows, type Row } from "./rows";

interface Props {
  rows: Row[];
  mistake?: Mistake;
  onChange: (rows: Row[]) => void;
}

/** The rows of app, resource and count. Lines that are pasted into any of them become rows. */
export function RowFields({ rows, mistake, onChange }: Props) {
  const apps = useTargetApps(Infinity).data?.apps.map(({ app }) => app) ?? [];
  const [appList, list, added] = [useId(), useRef<HTMLOListElement>(null), useRef(false)];
  useLayoutEffect(() => list.current?.querySelector<HTMLElement>('[aria-invalid="true"]')?.focus(), [mistake?.row, mistake?.field]);
  useLayoutEffect(() => {
    if (added.current) list.current?.lastElementChild?.querySelectorAll("input")[rows.at(-1)?.app ? 1 : 0]?.focus();
    added.current = false;
  }, [rows.length]);
  const add = () => {
    added.current = true;
    onChange([...rows, { ...BLANK, app: rows.at(-1)?.app ?? "" }]);
  };
  const paste = (event: ClipboardEvent) => {
    const text = event.clipboardData?.getData("text/plain") ?? "";
    if (!text.trim().includes("\t")) return;
    event.preventDefault();
    onChange([...rows.filter((row) => !isBlank(row)), ...pastedRows(text)]);
  };
  const labels = { app: t("App"), resource: t("Resource"), count: t("Limit") };
  const cell = (row: Row, i: number, field: Mistake["field"]) => (
    <Input
      hideLabel
      label={t("{name}, row {n}", { name: labels[field], n: i + 1 })}
      placeholder={labels[field]}
      list={field === "app" ? appList : undefined}
      readOnly={Boolean(row.saved) && field !== "count"}
      hint={field === "resource" && row.saved && row.saved.kind !== "flow" ? kindText(row.saved.kind) : undefined}
      invalid={mistake?.row === i && mistake.field === field}
      value={row[field]}
      onChange={(text) => onChange(rows.with(i, { ...row, [field]: text }))}
    />
  );
  return (
    <fieldset class="stack" onPaste={paste}>
      <legend>{t("Limits")}</legend>
      <ol ref={list} class="plan-rows">
        {rows.map((row, i) => (
          <li>
            {cell(row, i, "app")}
            {cell(row, i, "resource")}
            {cell(row, i, "count")}
            <button type="button" aria-label={t("Remove row {n}", { n: i + 1 })} onClick={() => onChange(rows.toSpliced(i, 1))}>
              {t("Remove")}
            </button>
            {mistake?.row === i && (
              <small class="mistake" role="alert">
                {mistake.text}
              </small>
            )}
          </li>
        ))}
      </ol>
      <div class="row">
        <button type="button" onClick={add}>
          {t("Add a row")}
        </button>
        <small class="muted grow">{t("Or paste lines from a spreadsheet: app, resource, and calls a second on each machine.")}</small>
      </div>
      <datalist id={appList}>
        {apps.map((app) => (
          <option value={app} />
        ))}
      </datalist>
    </fieldset>
  );
}
