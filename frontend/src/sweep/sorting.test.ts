import { expect, test } from "vitest";
import { compareValues, type SortValue } from "./sorting";

const sorted = (values: SortValue[], descending = false) =>
  values.toSorted((a, b) => compareValues(a, b, descending));

test("text that is a number sorts as one, and names sort naturally", () => {
  expect(sorted(["0.001", "3", "1e-05", "-2"])).toEqual(["-2", "1e-05", "0.001", "3"]);
  expect(sorted(["run10", "run9"])).toEqual(["run9", "run10"]);
});

test("what is missing comes last either way", () => {
  expect(sorted([null, 1, "NaN", 2])).toEqual([1, 2, null, "NaN"]);
  expect(sorted([null, 1, "NaN", 2], true)).toEqual([2, 1, null, "NaN"]);
});
