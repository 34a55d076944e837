// Suggests what can come next in a search. Only the server validates an expression.

const MEASURES =
  "block exception rt qps pass success block_ratio exception_ratio peak_pass peak_block peak_exception peak_concurrency peak_rt machine_peak_pass machine_peak_block".split(
    " ",
  );
const NAME_OPERATORS = ["=", "~", "!=", "!~", "in ("];
const NUMBER_OPERATORS = [">", ">=", "<", "<=", "=", "!="];
const KEYWORDS = ["and", "or", "not", "in"];
const MAX_CHOICES = 8;

const TOKEN = /"(?:[^"\\]|\\.)*"?|[=!<>~]+|[(),]|[^\s(),=!<>~"]+/g;
const isOperator = (token = "") => /^([=!<>~]+|in)$/.test(token);

export interface KnownNames {
  app: Set<string>;
  resource: Set<string>;
  /** Measures beyond those of a search. With them, app is always suggested. */
  measures?: string[];
}

export interface Completion {
  /** A choice replaces the text from this index to the caret. */
  start: number;
  choices: string[];
}

export const quoted = (name: string) =>
  /^[\w.:/{}-]+$/.test(name) && ![...KEYWORDS, ...MEASURES, "app", "resource"].includes(name.toLowerCase())
    ? name
    : `"${name.replace(/["\\]/g, "\\$&")}"`;

/** Returns the suggestions for the text before the caret. */
export function complete(text: string, known: KnownNames): Completion {
  const measures = [...MEASURES, ...(known.measures ?? [])];
  const tokens = [...text.matchAll(TOKEN)];
  const last = tokens.at(-1);
  const typing = last && last.index + last[0].length === text.length && !/^([=!<>~(),]|".*"$)/.test(last[0]) ? tokens.pop() : undefined;
  const part = (typing?.[0] ?? "").replace(/^"/, "").toLowerCase();
  const before = tokens.map((token) => token[0].toLowerCase());
  const words = (all: string[]) => all.filter((word) => word.startsWith(part) && word !== part);
  const names = (all: Set<string>) =>
    [...all]
      .filter((name) => name.toLowerCase().includes(part))
      .slice(0, MAX_CHOICES)
      .map(quoted);

  const choices = () => {
    const [previous = "", earlier] = [before.at(-1), before.at(-2)];
    const list = before.lastIndexOf("in");
    const inList = list > before.lastIndexOf(")") && (previous === "(" || previous === ",");
    const field = inList ? before[list - (before[list - 1] === "not" ? 2 : 1)] : isOperator(previous) ? earlier : undefined;
    if (previous === "in") return ["("];
    if (field !== undefined) return field === "app" || field === "resource" ? names(known[field]) : [];
    if (!isOperator(earlier) && (previous === "app" || previous === "resource")) return words(NAME_OPERATORS);
    if (!isOperator(earlier) && measures.includes(previous)) return words(NUMBER_OPERATORS);
    const joining = ["", "(", ...KEYWORDS].includes(previous) ? [] : words(["and", "or"]);
    if (joining.length > 0 && !part) return joining;
    return [
      ...joining,
      ...words(["resource", ...(known.app.size > 1 || known.measures ? ["app"] : []), ...measures, "not"]),
      ...(part ? names(known.resource) : []),
    ];
  };
  return { start: typing?.index ?? text.length, choices: choices().slice(0, MAX_CHOICES) };
}
