import { expect, test } from "vitest";
import type { ComparisonTable, PairRow } from "../api/types";
import { findLine, mergeColumns, rankOfChange } from "./pairs";

const row = (a: string | null, b: string | null, rest: Partial<PairRow> = {}) =>
  ({ a: a && { name: a }, b: b && { name: b }, ...rest }) as PairRow;
const table = (rows: PairRow[]) => ({ rows }) as ComparisonTable;

test("columns merge by A's names, and a name may stand for two lines", () => {
  const first = [row("x", "y"), row(null, "x")];
  const lines = mergeColumns([table(first), null, table([row("x", "x")])]);
  expect(lines.map(({ namedIn, rows }) => [namedIn, rows.length])).toEqual([
    ["a", 3],
    ["b", 1],
  ]);
  expect(findLine(lines, 0, "x", "a")).toBe(lines[0]);
  expect(findLine(lines, 0, "x", "b")).toBe(lines[1]);
  expect(findLine(lines, 0, "y", "a")).toBe(lines[0]);
});

test("what deserves a look ranks first", () => {
  const changed = (to: number, non_finite = 0) => ({
    status: "changed" as const,
    rel_l2: to - 1,
    non_finite,
  });
  const inOrder: Partial<PairRow>[] = [
    changed(1, 1),
    { status: "shape" },
    changed(9),
    changed(2),
    { status: "only_b" },
    { status: "identical" },
  ];
  const ranks = inOrder
    .map((rest) => row("x", "x", rest))
    .map((one) => rankOfChange([one], one) ?? Number.NaN);
  expect(ranks).toEqual([...new Set(ranks)].sort((a, b) => b - a));
});
