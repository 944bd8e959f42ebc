import { useState } from "preact/hooks";
import { ARROWS } from "../lib/keys";
import { clamp } from "../lib/numbers";

/**
 * Makes a grid one tab stop, within which the arrow keys move. The grid's first row and the first
 * cell of each row are headers, which `rows` and `columns` do not count. `point` is called for the
 * cell that gets the focus or the pointer.
 */
export function useGridFocus(rows: number, columns: number, firstColumn = 0) {
  const [[atRow, atColumn], setAt] = useState([0, firstColumn]);
  const [row, column] = [Math.min(atRow, rows - 1), Math.min(atColumn, columns - 1)];
  const move = (event: KeyboardEvent) => {
    const by = ARROWS[event.key];
    if (!by) return;
    event.preventDefault();
    const line = (event.currentTarget as HTMLElement).children[
      1 + clamp(row + by.row, 0, rows - 1)
    ];
    const cell = line?.children[1 + clamp(column + by.column, 0, columns - 1)];
    if (cell instanceof HTMLElement) cell.focus();
  };
  const cellProps = (r: number, c: number, open: () => void, point: () => void) => ({
    tabIndex: r === row && c === column ? 0 : -1,
    onClick: open,
    onKeyDown: ({ key }: KeyboardEvent) => key === "Enter" && open(),
    onFocus() {
      setAt([r, c]);
      point();
    },
    onPointerEnter: point,
  });
  return { move, cellProps };
}
