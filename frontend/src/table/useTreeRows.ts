import { useMemo, useState } from "preact/hooks";
import { type Store, useStore } from "../lib/store";
import { useSettings } from "../state/location";
import { type Column, nextSorting, type Sorting } from "./columns";
import {
  flatNodes,
  leafId,
  type Naming,
  scopeNodes,
  sortNodes,
  type TreeNode,
  visibleRows,
} from "./tree";

/** Sorting and folding. Each view keeps them in a store, so they survive a checkpoint change. */
export interface TableState {
  isTree: boolean;
  /** Null for the model's own order. */
  sorting: Sorting | null;
  /** Whether only the top levels of the tree are open at first. */
  startsFolded?: boolean;
}

const FEW_ROWS = 12;

/** Opens level after level for as long as there are only a few rows. */
function topScopes<T>(level: TreeNode<T>[], rows = level.length): string[] {
  const scopes = rows > FEW_ROWS ? [] : level.filter(({ item }) => item === null);
  const next = scopes.flatMap(({ children }) => children);
  return next.length > 0
    ? [...scopes.map(({ id }) => id), ...topScopes(next, rows + next.length)]
    : [];
}

/** The table's rows: arranged, sorted, and with closed scopes folded away. */
export function useTreeRows<T>(
  items: T[],
  naming: Naming<T>,
  columns: Column<T>[],
  tableState: Store<TableState>,
  selected: T | null,
) {
  const settings = useSettings("search");
  const state = useStore(tableState);
  const { isTree, sorting } = state;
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
  const isFolded = Boolean(state.startsFolded) && settings.search === "";
  const initial = useMemo(
    () => ({
      search: settings.search,
      scopesOpen: null as boolean | null,
      chosen: new Map<string, boolean>(),
    }),
    [settings.search],
  );
  const [kept, setFolding] = useState(initial);
  const folding = kept.search === settings.search ? kept : initial;
  // A scope that opened for the chosen variable stays open, so that rows do not jump at the next.
  const revealed = useMemo(
    () => new Set(isFolded ? topScopes(arranged) : []),
    [arranged, isFolded],
  );

  const rows = useMemo(() => {
    const selectedId = selected && leafId(selected, naming);
    const isOpen = ({ id, item, items, children }: TreeNode<T>) => {
      if (item !== null) return children.some((child) => child.id === selectedId);
      if (isFolded && selected && items.includes(selected)) revealed.add(id);
      return folding.scopesOpen ?? (!isFolded || revealed.has(id));
    };
    return visibleRows(nodes, (node) => folding.chosen.get(node.id) ?? isOpen(node));
  }, [nodes, folding, selected, revealed]);

  return {
    rows,
    isTree,
    sorting,
    scopesOpen: folding.scopesOpen ?? !isFolded,
    sortBy: (id: string) => tableState.set({ ...state, sorting: nextSorting(sorting, id) }),
    toggleTree: () => tableState.set({ ...state, isTree: !isTree }),
    setOpen: (id: string, open: boolean) =>
      setFolding({ ...folding, chosen: new Map(folding.chosen).set(id, open) }),
    setAllOpen: (scopesOpen: boolean) => setFolding({ ...initial, scopesOpen }),
  };
}
