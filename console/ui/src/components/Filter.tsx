import { useEffect, useState } from "preact/hooks";
import { t } from "../text/translate";
import { hrefWith, params, setParams } from "../view/location";
import { Input } from "./fields";

const TYPING_PAUSE_MS = 200;

export const contains = (text: string, part = "") => text.toLowerCase().includes(part.trim().toLowerCase());

/** Keeps what is typed in a parameter of the URL, and goes back to the first page. */
export function useTypedParam(param: string) {
  const applied = params.value[param] ?? "";
  const [text, setText] = useState(applied);
  useEffect(() => setText(applied), [applied]);
  useEffect(() => {
    const pause = setTimeout(() => text !== applied && setParams({ [param]: text, cursor: undefined }), TYPING_PAUSE_MS);
    return () => clearTimeout(pause);
  }, [text]);
  return { value: text, onChange: setText };
}

export function Filter({ label, param = "q" }: { label: string; param?: string }) {
  return <Input hideLabel type="search" label={label} placeholder={label} {...useTypedParam(param)} />;
}

/** Links to the first and the next page of a paged list. */
export function Pager({ next }: { next?: string | number }) {
  if (!next && !params.value.cursor) return null;
  return (
    <div class="row buttons">
      {params.value.cursor && (
        <a class="button" href={hrefWith({ cursor: undefined })}>
          {t("First page")}
        </a>
      )}
      {Boolean(next) && (
        <a class="button" href={hrefWith({ cursor: String(next) })}>
          {t("Next page")}
        </a>
      )}
    </div>
  );
}
