/** The changes of settings that navigate from one place in the tab to another. */
import type { CheckpointRef } from "../api/types";
import type { TextPair } from "./codecs";
import { type Change, reset } from "./settings";

export const WHOLE_PLANE = reset("at", "window", "cell");
export const WHOLE_TENSOR = { ...WHOLE_PLANE, ...reset("select", "view_as", "down", "across") };
export const RESET_VIEWER = { ...WHOLE_TENSOR, ...reset("scale", "delta_scale") };

export const toPair = ({ run, checkpoint }: CheckpointRef): TextPair => [run, checkpoint];

/** Null shows the whole model. */
export const showVariable = (variable: string | null): Change => ({
  ...RESET_VIEWER,
  ...(variable === null && reset("mode")),
  variable,
  named_in: "a",
});

export const showElement = (index: number[]): Change => ({
  ...WHOLE_TENSOR,
  mode: "picture",
  cell: index,
});

/** `axis` is the one that `row` counts along. */
export const showRow = (row: number, rank: number, axis: number): Change => ({
  ...showElement(Array<number>(rank).fill(0).with(axis, row)),
  mode: "values",
});

export const inspect = (ref: CheckpointRef, variable: string | null): Change => ({
  ...showVariable(variable),
  ...reset("search", "series"),
  ...ref,
  view: "inspect",
});

/** `variable` is named as it is in `b`. */
export const compare = (a: CheckpointRef, b: CheckpointRef, variable: string | null): Change => ({
  ...showVariable(variable),
  ...reset("search", "status", "column", "pairs", "renames", "renamed_side", "scopes"),
  view: "compare",
  compare: [toPair(a), toPair(b)],
  named_in: "b",
});
