import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Problem, Schemas } from "../api/client";
import { preventingDefault } from "../components/fields";
import { Message } from "../components/Message";
import { t } from "../text/translate";
import { complete, type KnownNames } from "./completion";

const MAX_KNOWN_NAMES = 20000;

/** Remembers names, so that a narrow search does not narrow the suggestions. */
export function useKnownNames(rows: Schemas["Resource"][] = []): KnownNames {
  const known = useRef<KnownNames>({ app: new Set(), resource: new Set() }).current;
  return useMemo(() => {
    for (const row of known.resource.size < MAX_KNOWN_NAMES ? rows : []) {
      known.app.add(row.app);
      known.resource.add(row.resource);
    }
    return known;
  }, [rows]);
}

/** A problem with a position, and the text that was sent. */
export interface Mistake {
  text: string;
  problem: Problem;
}

function MistakeInPlace({ id, text, problem }: Mistake & { id: string }) {
  const [characters, at] = [[...text], (problem.details.position ?? 1) - 1];
  return (
    <div id={id} class="mistake" role="alert">
      <code>
        {characters.slice(0, at).join("")}
        <mark>{characters[at] ?? " "}</mark>
        {characters.slice(at + 1).join("")}
      </code>
      <p>
        <Message of={problem.message.replace(/^(q|alert ".*?": when): /, "")} />
      </p>
    </div>
  );
}

interface Props {
  id?: string;
  label: string;
  placeholder?: string;
  enterKeyHint?: "search";
  text: string;
  known: KnownNames;
  mistake?: Mistake;
  onChange: (text: string) => void;
  /** Shown beside the input. */
  children?: ComponentChildren;
}

/** An input for the search language, with suggestions. */
export function ExpressionInput({ text, known, mistake, onChange, children, ...props }: Props) {
  const id = useId();
  const input = useRef<HTMLInputElement>(null);
  // Suggestions are shown only while caret is set.
  const [{ caret, active = -1 }, setState] = useState<{ caret?: number; active?: number }>({});
  const { start, choices } = caret === undefined ? { start: 0, choices: [] } : complete(text.slice(0, caret), known);

  const moveCaret = useRef(false);
  useLayoutEffect(() => {
    if (moveCaret.current && caret !== undefined) input.current?.setSelectionRange(caret, caret);
    moveCaret.current = false;
  });
  const choose = (choice: string) => {
    const head = `${text.slice(0, start)}${choice} `;
    moveCaret.current = true;
    onChange(head + text.slice(caret).trimStart());
    setState({ caret: head.length });
  };
  const suggest = () => setState({ caret: input.current?.selectionStart ?? 0 });
  const onInput = (typed: string) => {
    onChange(typed);
    if (typed) suggest();
    else setState({});
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const chosen = choices[active];
    if (step && choices.length > 0) setState({ caret, active: (Math.max(active, -step) + step + choices.length) % choices.length });
    else if (step) suggest();
    else if (chosen && (event.key === "Enter" || event.key === "Tab")) choose(chosen);
    else if (event.key === "Escape" && choices.length > 0) setState({});
    else return void (/^(Arrow|Home|End|Enter)/.test(event.key) && setState({}));
    event.preventDefault();
  };

  return (
    <div class="search">
      <div class="control">
        <input
          ref={input}
          id={props.id}
          type="text"
          list={undefined}
          enterkeyhint={props.enterKeyHint}
          // biome-ignore lint/a11y/noRedundantRoles: list is only there for Preact's types, and gives no role
          role="combobox"
          aria-label={props.label}
          aria-autocomplete="list"
          aria-expanded={choices.length > 0}
          aria-controls={`${id}-choices`}
          aria-activedescendant={active < 0 ? undefined : `${id}-${active}`}
          aria-invalid={Boolean(mistake)}
          aria-describedby={mistake && `${id}-mistake`}
          placeholder={props.placeholder}
          autoComplete="off"
          autocapitalize="off"
          spellcheck={false}
          value={text}
          onInput={(event) => onInput(event.currentTarget.value)}
          onClick={suggest}
          onBlur={() => setState({})}
          onKeyDown={onKeyDown}
        />
        {children}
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
      {mistake && <MistakeInPlace id={`${id}-mistake`} {...mistake} />}
    </div>
  );
}
