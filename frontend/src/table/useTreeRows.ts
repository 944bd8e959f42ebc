import { useMemo, useState } from "preact/hooks";
import { type Store, useStore } from "../lib/store";
import { useSettings } from "../state/location";
import { type Column, nextSorting, type Sorting } from "./columns";
import { flatNodes, type Naming, scopeNodes, sortNodes, type TreeNode, visibleRows } from "./tree";

/** Sorting and folding. Each view keeps them in a store, so they survive a checkpoint change. */
export interface TableState {
  isTree: boolean;
  /** Null for the model's own order. */
  sorting: Sorting | null;
}

/** The table's rows: arranged, sorted, and with closed scopes folded away. */
export function useTreeRows<T>(
  items: T[],
  naming: Naming<T>,
  columns: Column<T>[],
  tableState: Store<TableState>,
  selected: string | null,
) {
  const settings = useSettings("search");
  const { isTree, sorting } = useStore(tableState, (value) => value);
  const rank = columns.find(({ id }) => id === sorting?.id)?.rank;

  const arranged = useMemo(
    () => (isTree ? scopeNodes(items, naming) : flatNodes(items, naming)),
    [items, naming, isTree],
  );
  const nodes = useMemo(() => {
    if (!sorting) return arranged;
    if (sorting.id === "name") return sortNodes(arranged, (node) => node.label, sorting.descending);
    return rank
      ? sortNodes(arranged, (node) => rank(node.items, node.scope), sorting.descending)
      : arranged;
  }, [arranged, rank, sorting]);

  // A search starts with every scope open, so that no match is hidden.
  const unfolded = useMemo(
    () => ({ search: settings.search, scopesOpen: true, chosen: new Map<string, boolean>() }),
    [settings.search],
  );
  const [kept, setFolding] = useState(unfolded);
  const folding = kept.search === settings.search ? kept : unfolded;

  const rows = useMemo(() => {
    const holdsSelected = (node: TreeNode<T>) => node.children.some(({ id }) => id === selected);
    return visibleRows(
      nodes,
      (node) =>
        folding.chosen.get(node.id) ??
        (node.item === null ? folding.scopesOpen : holdsSelected(node)),
    );
  }, [nodes, folding, selected]);

  return {
    rows,
    isTree,
    sorting,
    scopesOpen: folding.scopesOpen,
    sortBy: (id: string) => tableState.set({ isTree, sorting: nextSorting(sorting, id) }),
    toggleTree: () => tableState.set({ isTree: !isTree, sorting }),
    setOpen: (id: string, open: boolean) =>
      setFolding({ ...folding, chosen: new Map(folding.chosen).set(id, open) }),
    setAllOpen: (scopesOpen: boolean) => setFolding({ ...unfolded, scopesOpen }),
  };
}
