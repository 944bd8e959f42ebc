import type { ComponentChildren } from "preact";
import { navigate } from "../state/location";
import { nextSort, type Sorting } from "./columns";

interface Props {
  id: string;
  title: ComponentChildren;
  numeric?: boolean;
  /** Null if the column cannot be sorted. */
  sorting: Sorting | null;
  isOwnOrder: boolean;
  children?: ComponentChildren;
}

export function HeaderCell({ id, title, numeric, sorting, isOwnOrder, children }: Props) {
  const direction = sorting?.descending ? "descending" : "ascending";
  const isSorted = sorting?.id === id;
  return (
    <div
      role="columnheader"
      class={numeric ? "numeric" : undefined}
      aria-sort={isSorted ? direction : undefined}
    >
      {sorting ? (
        <button
          type="button"
          class="sorter"
          onClick={() => navigate({ sort: nextSort(sorting, id, isOwnOrder) })}
        >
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
