import { expect, test } from "vitest";
import { checkpointAt, runOf } from "../catalog/examples";
import { type Entry, listEntries } from "./entries";

const LONG = runOf("a", 1, 2, 3, 4, 5, 6, 7, 8);
const brief = (entries: Entry[]) =>
  entries.map((entry) => (entry.kind === "checkpoint" ? entry.checkpoint.step : entry.kind));

test("old checkpoints fold away, but not a chosen one, nor one that is gone", () => {
  const chosen = ["ckpt-2", "ckpt-0"].map((checkpoint) => ({ run: "a", checkpoint }));
  const entries = listEntries([LONG], chosen, new Set());
  expect(brief(entries)).toEqual(["run", "gone", 8, 7, 6, 5, 2, "fold"]);
  const fold = entries.find((entry) => entry.kind === "fold");
  expect(fold?.hidden).toBe(3);
  expect(brief(listEntries([LONG], [], new Set([fold?.group ?? ""])))).toEqual([
    "run",
    8,
    7,
    6,
    5,
    4,
    3,
    2,
    1,
    "fold",
  ]);
});

test("among several series, lone files come first and the rest have headings", () => {
  const run = runOf("gan", 1, 2, checkpointAt(3, { series: "best" }));
  expect(brief(listEntries([run], [], new Set()))).toEqual(["run", 3, "series", 2, 1]);
});
