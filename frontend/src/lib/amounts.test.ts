import { expect, test } from "vitest";
import { parseAmount } from "./amounts";

test.each([
  ["1%", 0.01],
  ["0,7 %", 0.007],
  ["0,01", 0.01],
  ["0,001", 0.001],
  ["1,5E−3", 0.0015],
  ["±.5", 0.5],
  ["０．５", 0.5],
  ["1 000", 1000],
  ["", 0],
])("%s is %d", (typed, amount) => expect(parseAmount(typed)).toBe(amount));

test.each(["-1", "much", "1e999", "0x10", "1,2,3"])("%s is refused", (typed) =>
  expect(() => parseAmount(typed)).toThrow("not a number"),
);

test("a comma that may group thousands is not guessed at", () =>
  expect(() => parseAmount("1,500")).toThrow("1500 or 1.500"));
