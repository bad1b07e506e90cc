import { useVirtualizer } from "@tanstack/react-virtual";
import { type KeyboardEvent, type ReactNode, useId, useRef, useState } from "react";
import "./Grid.css";

export type Column<Row> = {
  title: string;
  /** Absent: a share of what is left. */
  width?: number | string;
  numeric?: boolean;
  cell: (row: Row) => ReactNode;
};

export type Checks<Row> = {
  has: (row: Row) => boolean;
  set: (rows: readonly Row[], checked: boolean) => void;
  label: (row: Row) => string;
};

type Props<Row> = {
  label: string;
  rows: readonly Row[];
  columns: Column<Row>[];
  rowHeight: number;
  keyOf: (row: Row) => string | number;
  checks?: Checks<Row> | undefined;
  /** The row whose details are shown. While there is one, they follow the arrow keys. */
  opened?: Row | undefined;
  onOpen: (row: Row) => void;
};

const HEADER_HEIGHT = 32;

/**
 * A table of any length, which draws only the rows in sight. It is one stop for Tab: arrows move, Space checks,
 * Shift extends and Enter opens.
 */
export function Grid<Row>({ label, rows, columns, rowHeight, keyOf, checks, opened, onOpen }: Props<Row>) {
  const id = useId();
  const viewport = useRef<HTMLDivElement>(null);
  const [wanted, setCursor] = useState(0);
  const cursor = Math.min(wanted, rows.length - 1);
  const virtual = useVirtualizer({
    count: rows.length,
    getScrollElement: () => viewport.current,
    estimateSize: () => rowHeight,
    scrollMargin: HEADER_HEIGHT,
    scrollPaddingStart: HEADER_HEIGHT,
    overscan: 4,
  });
  const drawn = virtual.getVirtualItems().map((it) => it.index);
  const [first, last] = [drawn[0] ?? 0, drawn.at(-1) ?? -1];
  const toCursor = (index: number) => rows.slice(Math.min(index, cursor), Math.max(index, cursor) + 1);

  function onKeyDown(event: KeyboardEvent) {
    const page = Math.max(1, Math.floor((viewport.current?.clientHeight ?? 0) / rowHeight) - 1);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
    const step = steps[event.key as keyof typeof steps] as number | undefined;
    const index = Math.max(0, Math.min(cursor + (step ?? 0), rows.length - 1));
    const row = rows[index];
    if (row === undefined) return;
    if (step !== undefined) {
      if (event.shiftKey) checks?.set(toCursor(index), true);
      if (opened !== undefined) onOpen(row);
    } else if (event.key === " ") checks?.set([row], !checks.has(row));
    else if (event.key === "Enter") onOpen(row);
    else if (event.key === "a" && (event.ctrlKey || event.metaKey)) checks?.set(rows, true);
    else return;
    event.preventDefault();
    setCursor(index);
    virtual.scrollToIndex(index);
  }

  const line = (row: Row, index: number) => (
    <tr
      key={keyOf(row)}
      id={`${id}-${index}`}
      aria-rowindex={index + 2}
      aria-selected={checks?.has(row)}
      data-cursor={index === cursor}
      data-opened={opened !== undefined && keyOf(opened) === keyOf(row)}
      style={{ height: rowHeight }}
      onClick={(event) => {
        setCursor(index);
        event.currentTarget.closest("table")?.focus({ preventScroll: true });
        if (checks && (event.target as Element).closest(".grid-check")) {
          checks.set(event.shiftKey ? toCursor(index) : [row], !checks.has(row));
        } else onOpen(row);
      }}
    >
      {checks && (
        <td className="grid-check">
          <input type="checkbox" tabIndex={-1} aria-label={checks.label(row)} checked={checks.has(row)} readOnly />
        </td>
      )}
      {columns.map((column) => (
        <td key={column.title} className={column.numeric ? "numeric" : undefined}>
          {column.cell(row)}
        </td>
      ))}
    </tr>
  );

  return (
    <div className="grid" ref={viewport}>
      <table
        // biome-ignore lint/a11y/noNoninteractiveElementToInteractiveRole: ARIA's grid pattern is built on a table.
        role="grid"
        tabIndex={0}
        aria-label={label}
        aria-rowcount={rows.length + 1}
        aria-multiselectable={checks !== undefined}
        aria-activedescendant={drawn.includes(cursor) ? `${id}-${cursor}` : undefined}
        onKeyDown={onKeyDown}
      >
        <thead>
          <tr aria-rowindex={1} style={{ height: HEADER_HEIGHT }}>
            {checks && (
              <th scope="col" className="grid-check">
                <span className="unseen">Checked</span>
              </th>
            )}
            {columns.map(({ title, width, numeric }) => (
              <th key={title} scope="col" className={numeric ? "numeric" : undefined} style={{ width }}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          <Gap height={first * rowHeight} />
          {rows.slice(first, last + 1).map((row, at) => line(row, first + at))}
          <Gap height={(rows.length - last - 1) * rowHeight} />
        </tbody>
      </table>
    </div>
  );
}

/** Stands in for the rows that are out of sight. */
function Gap({ height }: { height: number }) {
  return height > 0 && <tr aria-hidden style={{ height }} />;
}
