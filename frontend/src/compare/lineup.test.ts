import { expect, test } from "vitest";
import { checkpointAt, runOf } from "../catalog/examples";
import { indexRuns } from "../catalog/runs";
import { toPair } from "../state/moves";
import { comparedCheckpoints, newestOfEach, withA, withB } from "./lineup";

const ref = (run: string, step: number) => ({ run, checkpoint: `ckpt-${step}` });
const RUNS = [runOf("a", 1, 2), runOf("b", 1, 5), runOf("c", 7)];

test("by default the inspected checkpoint meets the newest of another run", () => {
  const lineup = (run: string, step: number) =>
    comparedCheckpoints(indexRuns(RUNS), [], ref(run, step));
  expect(lineup("a", 2)).toEqual([ref("a", 2), ref("b", 5)]);
  expect(lineup("c", 7)).toEqual([ref("a", 2), ref("c", 7)]);
});

test("the default partner is likely to be the same model", () => {
  const sized = (name: string, bytes: number, series = "ckpt") =>
    runOf(name, ...[1, 2].map((step) => checkpointAt(step, { bytes, series })));
  const lineup = (...runs: ReturnType<typeof sized>[]) =>
    comparedCheckpoints(indexRuns([sized("own", 268), ...runs]), [], ref("own", 2));
  expect(lineup(sized("larger", 548), sized("tuned", 267))[1]).toEqual(ref("tuned", 2));
  expect(lineup(sized("tiny", 1), sized("with_adam", 804))[1]).toEqual(ref("with_adam", 2));
  expect(lineup(sized("stranger", 548, "net"))).toEqual([ref("own", 1), ref("own", 2)]);
});

test("a lone run compares neighbouring steps", () => {
  const lineup = (step: number, ...steps: number[]) =>
    comparedCheckpoints(indexRuns([runOf("a", ...steps)]), [], ref("a", step));
  expect(lineup(3, 1, 2, 3)).toEqual([ref("a", 2), ref("a", 3)]);
  expect(lineup(1, 1, 2, 3)).toEqual([ref("a", 1), ref("a", 2)]);
  expect(lineup(1, 1)).toEqual([ref("a", 1)]);
});

test("picking never lists a checkpoint twice", () => {
  const [a, b, c, other] = [ref("a", 2), ref("b", 5), ref("c", 7), ref("b", 1)];
  expect(withA([a, b, c], c)).toEqual({ compare: [c, b, a].map(toPair) });
  expect(withB([a, b, c], 0, c)).toEqual({ column: 1 });
  expect(withB([a, b, c], 1, other)).toEqual({ compare: [a, b, other].map(toPair) });
  expect(withB([a], 0, other)).toEqual({ compare: [a, other].map(toPair) });
});

test("the newest of every run keeps the baseline's run first", () => {
  expect(newestOfEach(RUNS, "b")).toEqual([ref("b", 5), ref("a", 2), ref("c", 7)]);
});
