import type { ComponentChildren } from "preact";

export interface Column<T> {
  id: string;
  title: ComponentChildren;
  /** The width in pixels, or the minimum width if the column `grows`. */
  width: number;
  grows?: number;
  numeric?: boolean;
  /** Marks the column and keeps it in sight. */
  isActive?: boolean;
  /** Columns with this set are dropped when names need the room, the highest number first. */
  dropOrder?: number;
  cell(item: T): ComponentChildren;
  /** Renders the cell of a scope's row from the items in that scope. */
  rollUp?(items: T[], scope?: string): ComponentChildren;
  /** Runs after a click on a variable's cell has chosen the variable. */
  onClick?(): void;
  /** Makes the column sortable. */
  rank?(items: T[], scope?: string): number | string | null;
}

export const cellClass = ({ numeric, isActive }: { numeric?: boolean; isActive?: boolean }) =>
  [numeric && "numeric", isActive && "active"].filter(Boolean).join(" ");

export interface Sorting {
  id: string;
  descending: boolean;
}

/** A header cycles through its natural direction, the other one, and the model's own order. */
export function nextSorting(current: Sorting | null, id: string): Sorting | null {
  const descending = id !== "name" && id !== "type";
  if (current?.id !== id) return { id, descending };
  return current.descending === descending ? { id, descending: !descending } : null;
}
