import type { CheckpointRef, Num, Role } from "./common";
import type { VariableInfo } from "./listing";

// ---- compare(CompareRef) -> Slow<Comparison>; with format = csv | json, a download of the table

export interface CompareRef extends CheckpointRef {
  run_b: string;
  checkpoint_b: string;
  /** "weight" by default. */
  role?: Role[];
  /** True by default. */
  infer?: boolean;
  /** Measure pairs whose shapes differ on their overlap. */
  overlap?: boolean;
  rtol?: number;
  atol?: number;
  /** Pairs made by hand: the nth `pair_a` with the nth `pair_b`. */
  pair_a?: string[];
  pair_b?: string[];
  /** Rules on A's names: the nth regular expression becomes the nth replacement (\1 for groups). */
  rename_from?: string[];
  rename_to?: string[];
}

export type Status =
  "identical" | "close" | "changed" | "shape" | "only_a" | "only_b" | "unreadable";

/** Over positions finite on both sides. */
export interface Difference {
  size: number;
  changed: number;
  /** Positions left out because a side holds NaN or Inf there. */
  non_finite: number;
  max_abs: Num | null;
  /** Where `max_abs` is, in A's axes. */
  max_index: number[] | null;
  /** `l2_delta / l2_a`; "Infinity" when A is all zero and B is not. */
  rel_l2: Num | null;
  cosine: number | null;
  /** With these a scope rolls up exactly. */
  l2_a: Num;
  l2_b: Num;
  l2_delta: Num;
}

export interface PairRow {
  a: VariableInfo | null;
  b: VariableInfo | null;
  /** Null until measured. */
  status: Status | null;
  difference: Difference | null;
  /** Whether the server guessed this pair, and why it was made if not by name. */
  inferred: boolean;
  reason: string | null;
  /** B's axes in A's order, as `numpy.transpose` takes them; null if they are in order already. */
  axes: number[] | null;
  /** Such as differing types, "on the overlap", or why it is unreadable. */
  note: string | null;
  /** For an unpaired variable, the nearest names on the other side. */
  nearest: string[];
}

export interface Comparison {
  /** One sentence; null until every row is measured. */
  verdict: string | null;
  rows: PairRow[];
}

// ---- difference(TensorRef with the `_b` fields) -> Slow<Difference>
