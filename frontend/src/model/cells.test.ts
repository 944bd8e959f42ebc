import { expect, test } from "vitest";
import type { Grid, GridCell } from "../api/types";
import { shareOf } from "../charts/scales";
import { describeCell, lookOf, magnitude, scaleFor } from "./cells";

const gridOf = (...cells: GridCell[]): Grid[] => [
  { family: "h.N", columns: [], rows: [{ component: "c", cells, total: { value: 1, count: 1 } }] },
];
const plain = (value: number): GridCell => ({ value, count: 1 });

test("nearly equal values get nearly equal colours", () => {
  const scale = scaleFor(gridOf(plain(1), plain(1.01)), "share");
  expect(scale && shareOf(scale, 1.01) - shareOf(scale, 1)).toBeLessThan(0.05);
});

test("the lowest cosine is the brightest", () => {
  const scale = scaleFor(gridOf(plain(0.999), plain(0.5), plain(1)), "cosine");
  expect([0.999, 0.5].map((one) => scale && shareOf(scale, magnitude(one, "cosine")))).toEqual([
    0, 1,
  ]);
  expect(lookOf(plain(1), "cosine", scale).kind).toBe("zero");
});

test("one faulty expert marks its cell, and stays out of the scale", () => {
  const faulty = { value: 9, count: 8, marks: { nan: 1 } };
  const scale = scaleFor(gridOf(plain(1), plain(2), faulty), "share");
  expect(scale?.high).toBe(2);
  expect(lookOf(faulty, "share", scale)).toEqual({ kind: "nan", text: "NaN" });
  expect(describeCell(faulty, "share")).toBe("900 %, 1 of 8 NaN or Inf");
});
