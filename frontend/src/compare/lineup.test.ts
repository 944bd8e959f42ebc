import { expect, test } from "vitest";
import { runOf } from "../catalog/examples";
import { toPair } from "../state/moves";
import { readHash } from "../state/settings";
import { newestOfEach, withA, withB } from "./lineup";

const ref = (run: string, step: number) => ({ run, checkpoint: `ckpt-${step}` });
const RUNS = [runOf("a", 1, 2), runOf("b", 1, 5), runOf("c", 7)];

test("picking never lists a checkpoint twice", () => {
  const [a, b, c, other] = [ref("a", 2), ref("b", 5), ref("c", 7), ref("b", 1)];
  expect(withA([a, b, c], c, readHash("")).compare).toEqual([c, b, a].map(toPair));
  expect(withB([a, b, c], 0, c)).toEqual({ column: 1 });
  expect(withB([a, b, c], 1, other)).toEqual({ compare: [a, b, other].map(toPair) });
  expect(withB([a], 0, other)).toEqual({ compare: [a, other].map(toPair) });
});

test("the newest of every run keeps the baseline's run first", () => {
  const relatives = [ref("c", 7), ref("a", 2)].map((one) => ({ ...one, series: "ckpt" }));
  expect(newestOfEach(RUNS, ref("b", 5), relatives)).toEqual([
    ref("b", 5),
    ref("a", 2),
    ref("c", 7),
  ]);
});
