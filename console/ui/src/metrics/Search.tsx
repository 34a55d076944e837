import { useEffect, useId, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Problem, Schemas } from "../api/client";
import { preventingDefault } from "../components/fields";
import { Message } from "../components/Message";
import { t } from "../text/translate";
import { hrefWith, navigate, params } from "../view/location";
import { complete, type KnownNames } from "./completion";

const MAX_KNOWN_NAMES = 20000;

/** Remembers names, so that a narrow search does not narrow the suggestions. */
function useKnownNames(rows: Schemas["Resource"][] = []): KnownNames {
  const known = useRef<KnownNames>({ app: new Set(), resource: new Set() }).current;
  return useMemo(() => {
    for (const row of known.resource.size < MAX_KNOWN_NAMES ? rows : []) {
      known.app.add(row.app);
      known.resource.add(row.resource);
    }
    return known;
  }, [rows]);
}

function Mistake({ id, text, problem }: { id: string; text: string; problem: Problem }) {
  const [characters, at] = [[...text], (problem.details.position ?? 1) - 1];
  return (
    <div id={id} class="mistake" role="alert">
      <code>
        {characters.slice(0, at).join("")}
        <mark>{characters[at] ?? " "}</mark>
        {characters.slice(at + 1).join("")}
      </code>
      <p>
        <Message of={problem.message.replace(/^q: /, "")} />
      </p>
    </div>
  );
}

/** The search box, with suggestions. Its expression is stored in the URL parameter q. */
export function Search({ rows, mistake }: { rows?: Schemas["Resource"][]; mistake?: Problem }) {
  const applied = params.value.q ?? "";
  const id = useId();
  const input = useRef<HTMLInputElement>(null);
  // Suggestions are shown only while caret is set.
  const [{ text, caret, active = -1 }, setState] = useState<{ text: string; caret?: number; active?: number }>({ text: applied });
  useEffect(() => setState({ text: applied }), [applied]);
  const known = useKnownNames(rows);
  const { start, choices } = caret === undefined ? { start: 0, choices: [] } : complete(text.slice(0, caret), known);

  const moveCaret = useRef(false);
  useLayoutEffect(() => {
    if (moveCaret.current && caret !== undefined) input.current?.setSelectionRange(caret, caret);
    moveCaret.current = false;
  });
  const choose = (choice: string) => {
    const head = `${text.slice(0, start)}${choice} `;
    moveCaret.current = true;
    setState({ text: head + text.slice(caret).trimStart(), caret: head.length });
  };
  const apply = (q: string) => {
    setState({ text: q });
    if (q !== applied) navigate(hrefWith({ q }));
  };
  const suggest = ({ currentTarget: box }: { currentTarget: HTMLInputElement }) =>
    setState({ text: box.value, caret: box.selectionStart ?? 0 });
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const chosen = choices[active];
    if (step && choices.length > 0) setState({ text, caret, active: (Math.max(active, -step) + step + choices.length) % choices.length });
    else if (step) setState({ text, caret: input.current?.selectionStart ?? 0 });
    else if (chosen && (event.key === "Enter" || event.key === "Tab")) choose(chosen);
    else if (event.key === "Escape" && choices.length > 0) setState({ text });
    else return void (/^(Arrow|Home|End)/.test(event.key) && setState({ text }));
    event.preventDefault();
  };

  return (
    <form class="search" onSubmit={preventingDefault(() => apply(text.trim()))}>
      <div class="control">
        <input
          ref={input}
          type="text"
          list={undefined}
          enterkeyhint="search"
          // biome-ignore lint/a11y/noRedundantRoles: list is only there for Preact's types, and gives no role
          role="combobox"
          aria-label={t("Search resources")}
          aria-autocomplete="list"
          aria-expanded={choices.length > 0}
          aria-controls={`${id}-choices`}
          aria-activedescendant={active < 0 ? undefined : `${id}-${active}`}
          aria-invalid={Boolean(mistake)}
          aria-describedby={mistake && `${id}-mistake`}
          placeholder={t("A name, or: block > 0 and rt >= 200ms")}
          autoComplete="off"
          autocapitalize="off"
          spellcheck={false}
          value={text}
          onInput={(event) => (event.currentTarget.value ? suggest(event) : apply(""))}
          onClick={suggest}
          onBlur={() => setState({ text })}
          onKeyDown={onKeyDown}
        />
        <button type="submit">{t("Search")}</button>
      </div>
      <div id={`${id}-choices`} role="listbox" aria-label={t("Suggestions")} hidden={choices.length === 0}>
        {choices.map((choice, i) => (
          <div
            id={`${id}-${i}`}
            role="option"
            tabIndex={-1}
            class="cut"
            aria-selected={i === active}
            onMouseDown={preventingDefault(() => choose(choice))}
          >
            {choice}
          </div>
        ))}
      </div>
      {mistake && <Mistake id={`${id}-mistake`} text={applied} problem={mistake} />}
    </form>
  );
}
