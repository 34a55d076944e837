import { useEffect, useState } from "preact/hooks";
import type { Problem, Schemas } from "../api/client";
import { preventingDefault } from "../components/fields";
import { t } from "../text/translate";
import { hrefWith, navigate, params } from "../view/location";
import { ExpressionInput, useKnownNames } from "./ExpressionInput";

/** The search box. Its expression is stored in the URL parameter q. */
export function Search({ rows, mistake }: { rows?: Schemas["Resource"][]; mistake?: Problem }) {
  const applied = params.value.q ?? "";
  const [text, setText] = useState(applied);
  useEffect(() => setText(applied), [applied]);
  const known = useKnownNames(rows);
  const apply = (q: string) => {
    setText(q);
    if (q !== applied) navigate(hrefWith({ q }));
  };
  return (
    <form onSubmit={preventingDefault(() => apply(text.trim()))}>
      <ExpressionInput
        label={t("Search resources")}
        placeholder={t("A name, or: block > 0 and rt >= 200ms")}
        enterKeyHint="search"
        text={text}
        known={known}
        mistake={mistake && { text: applied, problem: mistake }}
        onChange={(typed) => (typed ? setText(typed) : apply(""))}
      >
        <button type="submit">{t("Search")}</button>
      </ExpressionInput>
    </form>
  );
}
