import { expect, test } from "vitest";
import { formatDecibels } from "../lib/format";
import { pythonCalls, recipeOf } from "./recipes";

test("a recipe becomes the calls that Python needs", () => {
  expect(pythonCalls(recipeOf(undefined))).toBe("");
  expect(pythonCalls(recipeOf('{"dequantize":true,"scope":""}'))).toBe('.dequantized().scope("")');
  expect(pythonCalls({ merge: "base" }, "/a b")).toBe('.merged("/a b")');
  expect(() => pythonCalls({ merge: "change" })).toThrow("Export the change");
});

test("an error of a tenth is 20 dB", () => {
  expect([0.1, 10, 0].map(formatDecibels)).toEqual(["20.0 dB", "−20.0 dB", "–"]);
});
