/** Which runs are likely to hold the same model, judged from the catalog alone. */
import { sort } from "d3-array";
import type { CheckpointInfo, RunInfo } from "../api/types";
import { newest } from "./runs";

const SAME_SIZE = 1.25;
/** Optimizer state or another precision can change one model's size by up to this factor. */
const SIMILAR_SIZE = 4;

const UNRELATED = 2;

function distance(own: CheckpointInfo | undefined, run: RunInfo): number {
  const other = newest(run, own?.series);
  if (!own || !other || other.problem) return UNRELATED;
  const ratio = Math.max(own.bytes, other.bytes) / Math.min(own.bytes, other.bytes);
  if (own.format === other.format && ratio <= SAME_SIZE) return 0;
  return own.series === other.series && ratio <= SIMILAR_SIZE ? 1 : UNRELATED;
}

export const isRelated = (own: CheckpointInfo | undefined, run: RunInfo) =>
  distance(own, run) < UNRELATED;

/** Runs that are equally likely keep their order. */
export const sortBySimilarity = (own: CheckpointInfo | undefined, runs: RunInfo[]) =>
  sort(runs, (run) => distance(own, run));
