/** RunList entries for unit tests. */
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

export const runOf = (name: string, ...steps: (number | CheckpointInfo)[]): RunInfo => {
  const checkpoints = steps.map((step) => (typeof step === "number" ? checkpointAt(step) : step));
  const newest = checkpoints.findLast(({ problem }) => !problem) ?? checkpoints.at(-1);
  return { name, checkpoints, newest: newest?.name ?? "" };
};
