/** Catalog entries for unit tests. */
import type { CheckpointInfo, RunInfo } from "../api/types";

export const checkpointAt = (
  step: number,
  extra: Partial<CheckpointInfo> = {},
): CheckpointInfo => ({
  name: `${extra.series ?? "ckpt"}-${step}`,
  series: "ckpt",
  step,
  epoch: null,
  format: "tensorflow",
  bytes: 1,
  modified: 0,
  version: `v${step}`,
  ...extra,
});

export const runOf = (name: string, ...steps: (number | CheckpointInfo)[]): RunInfo => ({
  name,
  checkpoints: steps.map((step) => (typeof step === "number" ? checkpointAt(step) : step)),
});
