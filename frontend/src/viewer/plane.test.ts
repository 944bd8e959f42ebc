import { range } from "d3-array";
import { expect, test } from "vitest";
import type { AxisRange, Layout } from "../api/types";
import { cellOfIndex, chooseAxes, indexOfCell, makePlane, selectionText } from "./plane";

const along = (start: number, step: number, count: number): AxisRange => ({
  start,
  step,
  count,
  fixed: false,
});
const at = (start: number): AxisRange => ({ start, step: 1, count: 1, fixed: true });
const layoutOf = (shape: number[], axes = shape.map((size) => along(0, 1, size))): Layout => ({
  shape,
  selected_shape: shape,
  dtype: "float32",
  axes,
});

test.each([
  ["bias", [], [], []],
  ["bias", [7], [0], []],
  ["kernel", [7, 1], [0], [1]],
  ["attention", [12, 64, 64], [1], [2]],
  ["positions", [512, 64, 1], [0], [1]],
  ["conv/kernel", [3, 3, 1, 2], [2, 0], [3, 1]],
  ["conv.weight", [2, 1, 3, 3], [1, 2], [0, 3]],
  ["conv/w", [5, 5, 16, 32], [2, 0], [3, 1]],
  ["pointwise_kernel", [1, 1, 8, 16], [2], [3]],
  ["scores", [40, 40, 512, 512], [2], [3]],
])("%s %j has rows %j and columns %j", (name, shape, rows, columns) => {
  expect(chooseAxes(layoutOf(shape), name, {})).toEqual({ rows, columns });
});

test("axes from a link are used only where they fit", () => {
  const layout = layoutOf([4, 5, 6]);
  expect(chooseAxes(layout, "x", { rows: [2], columns: [0] })).toEqual({ rows: [2], columns: [0] });
  for (const columns of [[2], [3], []]) {
    expect(chooseAxes(layout, "x", { rows: [2], columns })).toEqual({ rows: [1], columns: [2] });
  }
});

test("every cell of a tiled, strided plane has its own index, and back", () => {
  const layout = layoutOf(
    [3, 3, 10, 8, 4],
    [along(0, 1, 3), along(2, -1, 3), along(1, 3, 3), along(4, 1, 2), at(2)],
  );
  const plane = makePlane(layout, { rows: [2, 0], columns: [3, 1] }, null);
  expect([plane.height, plane.width]).toEqual([9, 6]);
  expect(indexOfCell(plane, { row: 5, column: 3 })).toEqual([2, 2, 4, 5, 2]);
  for (const row of range(9)) {
    for (const column of range(6)) {
      expect(cellOfIndex(plane, indexOfCell(plane, { row, column }))).toEqual({ row, column });
    }
  }
  expect(cellOfIndex(plane, [2, 2, 5, 5, 2])).toBeNull();
  expect(cellOfIndex(plane, [2, 2, 4, 5, 1])).toBeNull();
});

test("a slider stays within the selection", () => {
  const layout = layoutOf([10, 2, 2], [along(2, 2, 3), along(0, 1, 2), along(0, 1, 2)]);
  const chosen = (index: number) =>
    makePlane(layout, { rows: [1], columns: [2] }, [index]).ranges[0]?.start;
  expect([0, 4, 99].map(chosen)).toEqual([2, 4, 6]);
});

test("ranges are spelled as NumPy reads them", () => {
  const ranges = [
    along(0, 1, 9),
    along(5, 1, 2),
    along(8, -2, 5),
    along(8, -1, 3),
    at(3),
    along(0, 1, 0),
  ];
  expect(selectionText(ranges, [9, 9, 9, 9, 9, 9])).toBe(":, 5:7, 8::-2, 8:5:-1, 3, 0:0");
  expect(selectionText([], [])).toBe("...");
});
