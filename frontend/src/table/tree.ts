/** Variables arranged by scope. */
import { SCOPE_SEPARATOR } from "../api/types";

export interface TreeNode<T> {
  id: string;
  label: string;
  /** A scope's full name. */
  scope?: string;
  /** Null for a scope. */
  item: T | null;
  /** The items that the node's figures cover: its own item, or all those in the scope. */
  items: T[];
  /** A scope's contents, or the items attached to a variable, such as its optimizer slots. */
  children: TreeNode<T>[];
}

export interface Naming<T> {
  /** Unique among the items. */
  idOf(item: T): string;
  nameOf(item: T): string;
  attachedTo?(item: T): { item: T; label: string }[] | undefined;
}

const nameOf = ({ name }: { name: string }) => name;
export const BY_NAME = { idOf: nameOf, nameOf };

export const SEPARATOR = new RegExp(SCOPE_SEPARATOR);
const MAX_DEPTH = 24;

const NO_CHILDREN: never[] = [];

export const leafId = <T>(item: T, naming: Naming<T>) => `item:${naming.idOf(item)}`;

function leaf<T>(item: T, label: string, naming: Naming<T>): TreeNode<T> {
  const children = naming
    .attachedTo?.(item)
    ?.map((one) => leaf(one.item, one.label, { ...naming, attachedTo: undefined }));
  return {
    id: leafId(item, naming),
    label,
    item,
    items: [item],
    children: children ?? NO_CHILDREN,
  };
}

export const flatNodes = <T>(items: T[], naming: Naming<T>) =>
  items.map((item) => leaf(item, naming.nameOf(item), naming));

/** The scope that begins at `start`, with its separator; empty if only the last part is left. */
function scopeAt(name: string, start: number): string {
  const end = start + 2 + name.slice(start + 1).search(SEPARATOR);
  return end === start + 1 || end === name.length ? "" : name.slice(start, end);
}

/**
 * Builds the tree, with scopes in order of first occurrence. A scope with one child is merged with
 * it. Scopes of a single variable are skipped, as a large model has tens of thousands.
 */
export function scopeNodes<T>(
  items: T[],
  naming: Naming<T>,
  prefix = "",
  depth = 0,
): TreeNode<T>[] {
  const groups: { scope: string; members: [T, ...T[]] }[] = [];
  const byScope = new Map<string, T[]>();
  for (const item of items) {
    const scope = depth < MAX_DEPTH ? scopeAt(naming.nameOf(item), prefix.length) : "";
    const known = byScope.get(scope);
    if (known) known.push(item);
    else {
      const members: [T] = [item];
      groups.push({ scope, members });
      if (scope) byScope.set(scope, members);
    }
  }
  return groups.map(({ scope, members }) => {
    const [first] = members;
    if (members.length === 1) return leaf(first, naming.nameOf(first).slice(prefix.length), naming);
    const children = scopeNodes(members, naming, prefix + scope, depth + 1);
    const [only] = children;
    if (only && children.length === 1) return { ...only, label: scope + only.label };
    const label = scope.slice(0, -1);
    return {
      id: `scope:${prefix}${scope}`,
      label,
      scope: prefix + label,
      item: null,
      items: members,
      children,
    };
  });
}

const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** Sorts every level. Nodes without a rank go last in either direction. */
export function sortNodes<T>(
  nodes: TreeNode<T>[],
  rankOf: (node: TreeNode<T>) => number | string | null,
  descending: boolean,
): TreeNode<T>[] {
  const direction = descending ? -1 : 1;
  return nodes
    .map((node) => ({ node, rank: rankOf(node) }))
    .sort(({ rank: a }, { rank: b }) => {
      if (a === null || b === null) return Number(a === null) - Number(b === null);
      if (typeof a === "string" && typeof b === "string") return direction * naturally(a, b);
      return direction * (Number(a > b) - Number(a < b));
    })
    .map(({ node }) =>
      node.item === null
        ? { ...node, children: sortNodes(node.children, rankOf, descending) }
        : node,
    );
}

export interface TreeRow<T> {
  node: TreeNode<T>;
  depth: number;
  /** Undefined for a row with nothing under it. */
  open: boolean | undefined;
}

export function visibleRows<T>(nodes: TreeNode<T>[], isOpen: (node: TreeNode<T>) => boolean) {
  const rows: TreeRow<T>[] = [];
  const visit = (node: TreeNode<T>, depth: number) => {
    const open = node.children.length > 0 ? isOpen(node) : undefined;
    rows.push({ node, depth, open });
    if (open) for (const child of node.children) visit(child, depth + 1);
  };
  for (const node of nodes) visit(node, 0);
  return rows;
}
