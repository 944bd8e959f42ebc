import type { CheckpointRef, CompareRef, PairRow, TensorRef } from "../api/types";
import type { Settings } from "../state/settings";

export const OPTION_KEYS = ["infer", "overlap", "rtol", "atol", "pairs", "renames"] as const;

export type Options = Pick<Settings, (typeof OPTION_KEYS)[number] | "role">;

export function compareRequest(a: CheckpointRef, b: CheckpointRef, options: Options): CompareRef {
  const { role, infer, overlap, rtol, atol, pairs, renames } = options;
  return {
    ...a,
    run_b: b.run,
    checkpoint_b: b.checkpoint,
    roles: role === "all" ? ["weight", "optimizer", "other"] : [role],
    infer,
    overlap,
    rtol,
    atol,
    pairs,
    renames,
  };
}

/** Null unless the row has both sides. */
export function pairTensor(a: CheckpointRef, b: CheckpointRef, row: PairRow): TensorRef | null {
  if (!row.a || !row.b) return null;
  return {
    ...a,
    variable: row.a.name,
    run_b: b.run,
    checkpoint_b: b.checkpoint,
    variable_b: row.b.name,
    axes_b: row.axes ?? undefined,
  };
}
