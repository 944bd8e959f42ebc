import { expect, test } from "vitest";
import { formatBytes, formatCount, formatNumber, formatPercent, formatValue } from "./format";

test.each([
  [0, "0"],
  [-0.214321, "−0.2143"],
  [0.00012, "1.2e−4"],
  [123456, "123456"],
  [99999.2, "99999"],
  [3.4e38, "3.4e38"],
  ["-9007199254740993", "−9007199254740993"],
  ["NaN", "NaN"],
  ["-Infinity", "−∞"],
  [null, "–"],
])("the number %s reads %s", (value, text) => expect(formatNumber(value)).toBe(text));

test("integers keep their digits where floats are rounded", () => {
  expect(formatValue(-1234567, "int32")).toBe("−1234567");
  expect(formatValue(2 ** 53, "uint64")).toBe("9007199254740992");
  expect(formatValue(1234567, "float32")).toBe("1.235e6");
});

test("a share is 0 % or 100 % only if it is exactly that", () => {
  expect([0, 1e-9, 0.31, 0.99999, 1, "Infinity"].map(formatPercent)).toEqual([
    "0 %",
    "1e−7 %",
    "31 %",
    ">99.9 %",
    "100 %",
    "∞",
  ]);
});

test("sizes take a prefix", () => {
  expect([0, 320, 474_000, 1.4e9].map(formatBytes)).toEqual(["0 B", "320 B", "474 kB", "1.4 GB"]);
  expect([10, 98_304, 7e9].map(formatCount)).toEqual(["10", "98.3 k", "7 B"]);
});
