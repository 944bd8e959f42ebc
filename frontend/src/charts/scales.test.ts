import { expect, test } from "vitest";
import { axisTransformFor, valueTicks } from "./scales";

test("ticks are round, and exist for any range", () => {
  expect(valueTicks(-0.1, 1.1, 2)).toEqual([0, 0.5, 1]);
  expect(valueTicks(-1e-320, 1e-320, 5)).toEqual([-1e-320, 1e-320]);
  expect(valueTicks(-1e308, 1e308, 5)).toEqual([-1e308, 1e308]);
});

test("only extreme magnitudes are rescaled", () => {
  expect(axisTransformFor([0, 600, null]).to(600)).toBe(600);
  const { to, back } = axisTransformFor([1, -3e30]);
  expect(to(-3e30)).toBeCloseTo(-3);
  expect(back(2) / 1e30).toBeCloseTo(2);
});
