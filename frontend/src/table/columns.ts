import type { ComponentChildren } from "preact";

export interface Column<T> {
  /** Names the column in the URL's `sort`. */
  id: string;
  title: ComponentChildren;
  /** In pixels; the least width if the column `grows`. */
  width: number;
  grows?: number;
  numeric?: boolean;
  /** Left out where names need the room, the highest first. */
  expendable?: number;
  cell(item: T): ComponentChildren;
  /** The cell of a scope that holds these items. */
  rollUp?(items: T[]): ComponentChildren;
  /** Runs after a click on a variable's cell has chosen the variable. */
  onClick?(): void;
  /** Makes the column sortable. */
  rank?(items: T[]): number | string | null;
}

export interface Sorting {
  id: string;
  descending: boolean;
}

export const parseSort = (sort: string): Sorting => ({
  id: sort.replace(/^-/, ""),
  descending: sort.startsWith("-"),
});

/** A header cycles through its natural direction, the other one, and the view's own order. */
export function nextSort(current: Sorting, id: string, isOwnOrder: boolean): string {
  const startsDescending = id !== "name" && id !== "type";
  const spell = (descending: boolean) => (descending ? `-${id}` : id);
  if (current.id !== id) return spell(startsDescending);
  return isOwnOrder || current.descending === startsDescending ? spell(!current.descending) : "";
}
