import { expect, test } from "vitest";
import { type Extent, sharedAxis } from "./ridgeAxis";

test.each([
  ["steady growth from zero", [0, 1, 2, 3, 5, 8], 8],
  ["one save explodes", [1, 2, 1e30, 2], 2],
  ["most saves explode", [1, 1e6, 1e6, 1e7], 1],
  ["a gradual explosion", [1, 1, 1, 1, 3, 9, 27], 9],
  ["the limits of float64", [1, 1.7e308], 1],
])("%s", (_, peaks, shared) => {
  const extents = peaks.map((peak): Extent => [-peak, peak]);
  expect(sharedAxis(extents)).toEqual([-shared, shared]);
});
