import { expect, test } from "vitest";
import type { Summary } from "../api/types";
import { colourLimit, pooledWidening } from "./colours";

const limitOf = (min: number, max: number, mean: number, std: number) =>
  colourLimit({ min, max, mean, std } as Summary);

test("colours saturate at three sigma, or at the extreme if that is nearer", () => {
  expect(limitOf(-50, 4, 0, 1)).toBe(3);
  expect(limitOf(-2, 1, 0, 1)).toBe(2);
  expect(limitOf(1, 1, 1, 0)).toBe(1);
});

test("pooled noise stays below the limit, and a real outlier passes it", () => {
  expect(pooledWidening(1)).toBe(1);
  // The largest of a million normal values is near 4.9 sigma.
  expect(3 * pooledWidening(1e6)).toBeGreaterThan(4.9 * 1.5);
  expect(3 * pooledWidening(1e6)).toBeLessThan(10);
});
