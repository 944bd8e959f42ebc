/** Variables arranged by scope. */

export interface TreeNode<T> {
  id: string;
  label: string;
  /** Null for a scope. */
  item: T | null;
  /** What the node's figures cover: its own item, or all those in the scope. */
  items: T[];
  /** A scope's contents, or the items attached to a variable, such as its optimizer slots. */
  children: TreeNode<T>[];
}

export interface Naming<T> {
  /** Unique among the items. */
  idOf(item: T): string;
  nameOf(item: T): string;
  attachedTo?(item: T): { item: T; label: string }[];
}

const MAX_DEPTH = 24;

function leaf<T>(item: T, label: string, naming: Naming<T>): TreeNode<T> {
  const attached = naming.attachedTo?.(item) ?? [];
  const children = attached.map((one) =>
    leaf(one.item, one.label, { ...naming, attachedTo: undefined }),
  );
  return { id: `item:${naming.idOf(item)}`, label, item, items: [item], children };
}

export const flatNodes = <T>(items: T[], naming: Naming<T>) =>
  items.map((item) => leaf(item, naming.nameOf(item), naming));

/** Scopes keep the order in which they first occur. One with a single child is joined to it. */
export function scopeNodes<T>(items: T[], naming: Naming<T>): TreeNode<T>[] {
  const top: TreeNode<T>[] = [];
  const scopes = new Map<string, TreeNode<T>>();
  for (const item of items) {
    const name = naming.nameOf(item);
    const separator = name.includes("/") ? "/" : ".";
    let siblings = top;
    let start = 0;
    for (let depth = 0; depth < MAX_DEPTH; depth++) {
      const end = name.indexOf(separator, start + 1) + 1;
      if (end === 0 || end === name.length) break;
      const id = `scope:${name.slice(0, end)}`;
      let scope = scopes.get(id);
      if (!scope) {
        scope = { id, label: name.slice(start, end), item: null, items: [], children: [] };
        scopes.set(id, scope);
        siblings.push(scope);
      }
      scope.items.push(item);
      siblings = scope.children;
      start = end;
    }
    siblings.push(leaf(item, name.slice(start), naming));
  }
  return top.map(joinLoneChildren);
}

function joinLoneChildren<T>(node: TreeNode<T>): TreeNode<T> {
  if (node.item !== null) return node;
  const children = node.children.map(joinLoneChildren);
  const [only] = children;
  if (only && children.length === 1) return { ...only, label: node.label + only.label };
  return { ...node, label: node.label.slice(0, -1), children };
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
