import { sum } from "d3-array";
import { expect, test } from "vitest";
import type { Difference, PairRow } from "../api/types";
import { findLine, mergeColumns, rankOfChange, rollUp } from "./pairs";

function differenceOf(a: number[], b: number[]): Difference {
  const delta = a.map((value, i) => (b[i] ?? 0) - value);
  const [l2_a, l2_b, l2_delta] = [Math.hypot(...a), Math.hypot(...b), Math.hypot(...delta)];
  return {
    size: a.length,
    changed: delta.filter(Boolean).length,
    non_finite: 0,
    max_abs: Math.max(...delta.map(Math.abs)),
    max_index: null,
    rel_l2: l2_delta / l2_a,
    cosine: sum(a, (value, i) => value * (b[i] ?? 0)) / (l2_a * l2_b) || null,
    l2_a,
    l2_b,
    l2_delta,
  };
}

const row = (a: string | null, b: string | null, rest: Partial<PairRow> = {}) =>
  ({ a: a && { name: a }, b: b && { name: b }, difference: null, ...rest }) as PairRow;

test("a scope rolls up as if its variables were one vector", () => {
  const whole = differenceOf([1, 2, 0, 0, -3], [1.5, 2, 4, 1, -2]);
  const parts = [
    differenceOf([1, 2], [1.5, 2]),
    differenceOf([0, 0], [4, 1]),
    differenceOf([-3], [-2]),
  ];
  expect(rollUp(parts)).toEqual({
    relative: expect.closeTo(Number(whole.rel_l2), 12),
    maxAbs: 4,
    cosine: expect.closeTo(Number(whole.cosine), 12),
  });
  expect(rollUp([differenceOf([0], [0])])).toEqual({ relative: 0, maxAbs: 0, cosine: null });
  expect(rollUp([])).toEqual({ relative: null, maxAbs: null, cosine: null });
});

test("columns merge by A's names, and a name may stand for two lines", () => {
  const first = [row("x", "y"), row(null, "x")];
  const lines = mergeColumns([
    { verdict: "", rows: first },
    null,
    { verdict: "", rows: [row("x", "x")] },
  ]);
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
    difference: { ...differenceOf([1], [to]), non_finite },
  });
  const inOrder: Partial<PairRow>[] = [
    changed(1, 1),
    { status: "shape" },
    changed(9),
    changed(2),
    { status: "only_b" },
    { status: "identical" },
  ];
  const ranks = inOrder.map((rest) => rankOfChange([row("x", "x", rest)]) ?? Number.NaN);
  expect(ranks).toEqual([...new Set(ranks)].sort((a, b) => b - a));
});
