import { expect, test } from "vitest";
import { checkpointAt, runOf } from "./examples";
import { chosenCheckpoint, indexRuns, versionsFor } from "./runs";

const UNFINISHED = checkpointAt(3, { problem: { code: "being_written", message: "" } });

test("the default is the newest checkpoint that can be read", () => {
  const runs = indexRuns([runOf("a", UNFINISHED), runOf("b", 1, 2, UNFINISHED)]);
  expect(chosenCheckpoint(runs, null, null)).toEqual({ run: "b", checkpoint: "ckpt-2" });
  expect(chosenCheckpoint(runs, "a", null)).toEqual({ run: "a", checkpoint: "ckpt-3" });
  expect(chosenCheckpoint(runs, "a", "gone")).toEqual({ run: "a", checkpoint: "gone" });
  expect(chosenCheckpoint(runs, "c", null)).toBeNull();
});

test("an answer is asked for again only if files that it reads have changed", () => {
  const before = indexRuns([runOf("a", 1), runOf("b", 1, 2)]);
  const after = indexRuns([runOf("a", 1), runOf("b", 1, checkpointAt(2, { version: "new" }))]);
  const differs = (params: object) => versionsFor(before, params) !== versionsFor(after, params);
  const a = { run: "a", checkpoint: "ckpt-1" };
  expect(differs({ ...a, run_b: "b", checkpoint_b: "ckpt-1" })).toBe(false);
  expect(differs({ ...a, run_b: "b", checkpoint_b: "ckpt-2" })).toBe(true);
  expect(differs({ ...a, of_run: "b" })).toBe(true);
  const merged = JSON.stringify({ merge: "base", base: ["b", "ckpt-2"] });
  expect(differs({ ...a, derive: merged })).toBe(true);
  expect(differs({ ...a, derive_b: merged })).toBe(true);
  expect(differs({ lineup: [["a", "ckpt-1", merged]] })).toBe(true);
  expect(differs({ lineup: [["a", "ckpt-1", ""]] })).toBe(false);
  expect(differs({ checkpoints: [["b", "ckpt-2"]] })).toBe(true);
  expect(differs({ run: "b", series: "ckpt" })).toBe(true);
});
