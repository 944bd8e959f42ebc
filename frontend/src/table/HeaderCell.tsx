import type { ComponentChildren } from "preact";
import { cellClass, type Sorting } from "./columns";

interface Props {
  id: string;
  title: ComponentChildren;
  numeric?: boolean;
  isActive?: boolean;
  sorting: Sorting | null;
  /** Missing if the column cannot be sorted. */
  onSort?(id: string): void;
  children?: ComponentChildren;
}

export function HeaderCell({ id, title, numeric, isActive, sorting, onSort, children }: Props) {
  const direction = sorting?.descending ? "descending" : "ascending";
  const isSorted = sorting?.id === id;
  return (
    <div
      role="columnheader"
      class={cellClass({ numeric, isActive })}
      aria-current={isActive || undefined}
      aria-sort={isSorted ? direction : undefined}
    >
      {onSort ? (
        <button type="button" class="sorter" onClick={() => onSort(id)}>
          {title}
          {isSorted && <span class={`caret ${direction}`} />}
        </button>
      ) : (
        title
      )}
      {children}
    </div>
  );
}
