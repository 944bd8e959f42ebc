import { useMemo, useState } from "preact/hooks";
import { useSettings } from "../state/location";
import { type Column, parseSort } from "./columns";
import { flatNodes, type Naming, scopeNodes, sortNodes, type TreeNode, visibleRows } from "./tree";

export interface Arrangement {
  /** What a view uses while the URL asks for nothing else. */
  list: "tree" | "flat";
  sort: string;
}

/** The table's rows: arranged, sorted, and with closed scopes folded away. */
export function useTreeRows<T>(
  items: T[],
  naming: Naming<T>,
  columns: Column<T>[],
  own: Arrangement,
  selected: string | null,
) {
  const settings = useSettings("list", "sort", "search");
  const isTree = (settings.list === "auto" ? own.list : settings.list) === "tree";
  const asked = parseSort(settings.sort);
  const isOwnOrder =
    asked.id !== "name" && !columns.some(({ id, rank }) => rank && id === asked.id);
  const sorting = isOwnOrder ? parseSort(own.sort) : asked;
  const rank = columns.find(({ id }) => id === sorting.id)?.rank;

  const nodes = useMemo(() => {
    const arranged = isTree ? scopeNodes(items, naming) : flatNodes(items, naming);
    if (sorting.id === "name") return sortNodes(arranged, (node) => node.label, sorting.descending);
    return rank ? sortNodes(arranged, (node) => rank(node.items), sorting.descending) : arranged;
  }, [items, naming, isTree, rank, sorting.id, sorting.descending]);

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
    isOwnOrder,
    scopesOpen: folding.scopesOpen,
    setOpen: (id: string, open: boolean) =>
      setFolding({ ...folding, chosen: new Map(folding.chosen).set(id, open) }),
    setAllOpen: (scopesOpen: boolean) => setFolding({ ...unfolded, scopesOpen }),
  };
}
