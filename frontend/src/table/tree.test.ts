import { expect, test } from "vitest";
import { nextSorting } from "./columns";
import { type Naming, scopeNodes, sortNodes, type TreeNode, visibleRows } from "./tree";

const NAMING: Naming<string> = { idOf: (name) => name, nameOf: (name) => name };
const outline = (nodes: TreeNode<string>[], isOpen = (_: TreeNode<string>) => true) =>
  visibleRows(nodes, isOpen).map(({ node, depth }) => "  ".repeat(depth) + node.label);

test("scopes split at slashes or else dots, and lone children join their parents", () => {
  const names = ["net/a/kernel", "net/a/bias", "h.0.weight", "h.1.weight", "x/v1.2", "net"];
  expect(outline(scopeNodes(names, NAMING))).toEqual([
    "net/a",
    "  kernel",
    "  bias",
    "h",
    "  0.weight",
    "  1.weight",
    "x/v1.2",
    "net",
  ]);
});

test("odd names lose nothing", () => {
  const names = ["/a", "a/", "a//b", "", "/".repeat(50_000)];
  const shown = visibleRows(scopeNodes(names, NAMING), () => true).flatMap(
    ({ node }) => node.item ?? [],
  );
  expect(shown).toEqual(names);
});

test("a scope counts its variables but not their slots, and folds away", () => {
  const attachedTo = (name: string) => (name === "a/w" ? [{ item: "a/w/m", label: "m" }] : []);
  const nodes = scopeNodes(["a/w", "a/b"], { ...NAMING, attachedTo });
  expect(nodes[0]?.items).toEqual(["a/w", "a/b"]);
  expect(outline(nodes)).toEqual(["a", "  w", "    m", "  b"]);
  expect(outline(nodes, () => false)).toEqual(["a"]);
});

test("names sort as numbers at every level, and unranked nodes go last", () => {
  const nodes = scopeNodes(["l10/b", "l10/a", "l2", "l1"], NAMING);
  expect(outline(sortNodes(nodes, ({ label }) => label, false))).toEqual([
    "l1",
    "l2",
    "l10",
    "  a",
    "  b",
  ]);
  const size = ({ label, items }: TreeNode<string>) => (label === "l2" ? null : items.length);
  expect(sortNodes(nodes, size, true).map(({ label }) => label)).toEqual(["l10", "l1", "l2"]);
  expect(sortNodes(nodes, size, false).map(({ label }) => label)).toEqual(["l1", "l10", "l2"]);
});

test("a header cycles through both directions and back", () => {
  const first = nextSorting(null, "size");
  const second = nextSorting(first, "size");
  expect([first?.descending, second?.descending]).toEqual([true, false]);
  expect(nextSorting(second, "size")).toBeNull();
  expect(nextSorting(first, "name")).toEqual({ id: "name", descending: false });
});
