import { type ComponentChildren, Fragment } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { t } from "../text/translate";
import { params, setParams } from "../view/location";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** The name is stored in the URL. Numbers sort highest first, and text from A. With `given`, the node sorts: first in that order. */
  sort?: { name: string; by: (row: Row) => number | string } | { name: string; given: "asc" | "desc" };
  /** Classes of tables.css, such as "number", "prose" (wraps), "minor" (left out on a phone) and "main" (takes the spare width). */
  className?: string;
}

interface TableProps<Row> {
  name: string;
  rows: readonly Row[];
  columns: (Column<Row> | false)[];
  rowKey: (row: Row) => string | number;
  /** The default sort, used when the URL has none. */
  sortedBy?: string;
  /** How many rows show at first, and how many more on request. */
  pageRows?: number;
  /** Content for an extra row below each row. */
  detail?: (row: Row) => ComponentChildren;
  /** Turns on virtual scrolling: rows have one height, and only the visible ones are rendered and passed to this function. */
  onVisibleRows?: (rows: readonly Row[]) => void;
}

/** Must match tables.css. */
const ROW_PIXELS = 40;
const [WINDOW_ROWS, WINDOW_STEP] = [36, 6];

const collator = new Intl.Collator("en", { numeric: true });

function useSorted<Row>(rows: readonly Row[], columns: Column<Row>[], sortedBy?: string) {
  const named = (name?: string) => columns.find((column) => name && column.sort?.name === name)?.sort;
  const sort = named(params.value.sort) ?? named(sortedBy);
  const reversed = params.value.order === "reversed";
  const sorted = useMemo(() => {
    if (!sort || "given" in sort) return rows;
    const keyed = rows.map((row) => ({ row, key: sort.by(row) }));
    keyed.sort(({ key: a }, { key: b }) => (typeof a === "number" ? Number(b) - a : collator.compare(a, String(b))) * (reversed ? -1 : 1));
    return keyed.map(({ row }) => row);
  }, [rows, sort?.name, reversed]);
  const highestFirst = sort && "given" in sort ? sort.given === "desc" : rows[0] !== undefined && typeof sort?.by(rows[0]) === "number";
  return { sorted, name: sort?.name, reversed, descending: highestFirst !== reversed };
}

/** The order that the headings have chosen among those that the node sorts by, as the node takes it. */
export function givenOrder<Sort extends string>(firstOrders: Record<Sort, "asc" | "desc">, byDefault: NoInfer<Sort>) {
  const sort = (Object.keys(firstOrders) as Sort[]).find((name) => name === params.value.sort) ?? byDefault;
  return { sort, order: (firstOrders[sort] === "asc") === (params.value.order === "reversed") ? ("desc" as const) : ("asc" as const) };
}

export function Table<Row>({ name, rows, rowKey, sortedBy, pageRows = 100, detail, onVisibleRows, ...props }: TableProps<Row>) {
  const columns = props.columns.filter((column) => column !== false);
  const order = useSorted(rows, columns, sortedBy);
  const [pages, setPages] = useState(1);
  const [scrolled, setScrolled] = useState(0);
  const frame = useRef<HTMLDivElement>(null);
  // Another order or search is another list, which starts at its top. A reload of the same list keeps its place.
  useLayoutEffect(() => {
    if (frame.current) frame.current.scrollTop = 0;
    setScrolled(0);
    setPages(1);
  }, [order.name, order.reversed, params.value.q]);
  const first = Math.max(0, Math.min(scrolled - WINDOW_STEP, rows.length - WINDOW_ROWS));
  const shown = useMemo(
    () => order.sorted.slice(first, first + (onVisibleRows ? WINDOW_ROWS : pages * pageRows)),
    [order.sorted, first, pages],
  );
  const rest = rows.length - first - shown.length;
  useEffect(() => onVisibleRows?.(shown), [shown]);

  const heading = ({ title, sort, className }: Column<Row>) => {
    const sorted = sort && sort.name === order.name;
    const choose = () => setParams({ sort: sort?.name, order: sorted && !order.reversed ? "reversed" : undefined, cursor: undefined });
    return (
      <th scope="col" class={className} aria-sort={sorted ? (order.descending ? "descending" : "ascending") : undefined}>
        {sort ? (
          <button type="button" onClick={choose}>
            {title}
          </button>
        ) : (
          <span class={className?.includes("actions") ? "unseen" : undefined}>{title}</span>
        )}
      </th>
    );
  };
  const space = (count: number) => count > 0 && <tbody class="space" style={{ height: `${count * ROW_PIXELS}px` }} />;

  return (
    <>
      <div
        ref={frame}
        class={onVisibleRows ? "table windowed" : "table"}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard
        tabIndex={0}
        onScroll={
          onVisibleRows && ((event) => setScrolled(WINDOW_STEP * Math.floor(event.currentTarget.scrollTop / ROW_PIXELS / WINDOW_STEP)))
        }
      >
        <table aria-label={name} aria-rowcount={onVisibleRows && rows.length + 1}>
          <thead>
            <tr>{columns.map(heading)}</tr>
          </thead>
          {space(first)}
          <tbody>
            {shown.map((row, i) => {
              const below = detail?.(row);
              return (
                <Fragment key={rowKey(row)}>
                  <tr aria-rowindex={onVisibleRows && first + i + 2}>
                    {columns.map(({ cell, className }) => (
                      <td class={className}>{cell(row)}</td>
                    ))}
                  </tr>
                  {below && (
                    <tr class="detail">
                      <td colSpan={columns.length}>
                        <div>{below}</div>
                      </td>
                    </tr>
                  )}
                </Fragment>
              );
            })}
          </tbody>
          {onVisibleRows && space(rest)}
        </table>
      </div>
      {!onVisibleRows && rest > 0 && (
        <button type="button" class="more" onClick={() => setPages(pages + 1)}>
          {t("Show more ({n} left)", { n: rest })}
        </button>
      )}
    </>
  );
}
