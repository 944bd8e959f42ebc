import { expect, test } from "vitest";
import type { Layout } from "../api/types";
import { pythonFor, pythonString } from "./python";

const layoutOf = (shape: number[], firstRows = shape[0]): Layout => ({
  shape,
  selected_shape: shape.with(0, firstRows ?? 0),
  dtype: "float32",
  axes: shape.map((size, axis) => ({
    start: 0,
    step: 1,
    count: (axis === 0 && firstRows) || size,
    fixed: false,
  })),
});
const A = { path: "logs/a", name: "w", shape: [6, 4] };

test("a name cannot leave its string or hide anything", () => {
  expect(pythonString('"); import os #\n\\\u202e权')).toBe(
    String.raw`"\"); import os #\n\\\U0000202e权"`,
  );
});

test("a plain selection reads only itself", () => {
  expect(pythonFor(A, null, layoutOf([6, 4], 2), ["a"])).toContain(
    'values = open_checkpoint("logs/a")["w"][0:2, :]\n',
  );
});

test("another shape applies before the selection", () => {
  expect(pythonFor(A, null, layoutOf([3, 8], 2), ["a"])).toContain(
    '["w"][...].reshape([3, 8])[0:2, :]\n',
  );
});

test("B is transposed, and then both are cut to their overlap", () => {
  const b = { path: "logs/b", name: "v", shape: [9, 4], view: ".T" };
  expect(
    pythonFor(A, b, layoutOf([6, 4]), ["delta"])
      .split("\n")
      .slice(2, 5),
  ).toEqual([
    'a = open_checkpoint("logs/a")["w"][...]',
    'b = open_checkpoint("logs/b")["v"][...].T[:6, :4]',
    'delta = b.astype("float64") - a.astype("float64")',
  ]);
});

test("a second bias is read by its name, and added", () => {
  const b = { ...A, view: ' + x"' };
  expect(pythonFor(A, b, layoutOf([6, 4]), ["b"])).toContain(
    String.raw`b = (open_checkpoint("logs/a")["w"][...] + open_checkpoint("logs/a")["x\""][...])`,
  );
});
