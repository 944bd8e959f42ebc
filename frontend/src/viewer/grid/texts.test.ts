import { expect, test } from "vitest";
import { gridText } from "./texts";

test.each([
  ["0.0026817061007022858", "delta", "float32", "0.002681706"],
  ["-2.6817061007022858e-06", "delta", "bfloat16", "-2.681706e-6"],
  ["0.5", "delta", "float32", "0.5"],
  ["nan", "delta", "float32", "nan"],
  ["0.0026817061007022858", "delta", "float64", "0.0026817061007022858"],
  ["9223372036854775807", "delta", "int64", "9223372036854775807"],
  ["0.042885773", "b", "float32", "0.042885773"],
] as const)("%s on side %s of %s reads %s", (exact, side, dtype, text) =>
  expect(gridText(exact, side, dtype)).toBe(text),
);
