import { useState } from "preact/hooks";
import { clamp } from "../lib/numbers";

const MOVES: Record<string, [rows: number, columns: number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

/**
 * Makes a grid one tab stop, within which the arrow keys move. The grid's first row and the first
 * cell of each row are headers, which `rows` and `columns` do not count.
 */
export function useGridFocus(rows: number, columns: number, firstColumn = 0) {
  const [[atRow, atColumn], setAt] = useState([0, firstColumn]);
  const [row, column] = [Math.min(atRow, rows - 1), Math.min(atColumn, columns - 1)];
  const move = (event: KeyboardEvent) => {
    const [down, across] = MOVES[event.key] ?? [];
    if (down === undefined || across === undefined) return;
    event.preventDefault();
    const line = (event.currentTarget as HTMLElement).children[1 + clamp(row + down, 0, rows - 1)];
    const cell = line?.children[1 + clamp(column + across, 0, columns - 1)];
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
