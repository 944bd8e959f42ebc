import type { CheckpointRef, Num, Problem, Role } from "./common";
import type { Histogram, Summary } from "./tensors";

// ---- history(HistoryRef) -> Slow<History>

export interface SeriesRef {
  run: string;
  series: string;
}

export interface HistoryRef extends SeriesRef {
  /** "previous", "first" and "run" are relative changes; "zeros" is a share from 0 to 1. */
  metric: "previous" | "first" | "norm" | "zeros" | "run";
  /** "weight" by default. */
  role?: Role;
  /** For "run". */
  run_b?: string;
  series_b?: string;
}

export interface HistoryColumn {
  checkpoint: string;
  step: number | null;
  /** What a relative change here is measured from; null where there is nothing. */
  against: CheckpointRef | null;
  /** By variable; null until measured. A null value has nothing to show. 0 is exactly none. */
  values: (Num | null)[] | null;
  /** Marks by position in `variables`. */
  marks: Record<number, "nan" | "inf" | "absent" | "shape" | "unreadable">;
  problem?: Problem;
}

export interface History {
  variables: string[];
  columns: HistoryColumn[];
}

// ---- findings(SeriesRef) -> Slow<Findings>

/** A stretch of a finding's sentence; one with a `link` leads to the evidence. */
export interface Phrase {
  text: string;
  /** Inspect this or, with `against`, compare that checkpoint (as A) with this one (as B). */
  link?: { checkpoint: string; variable?: string; index?: number[]; against?: string };
}

export interface Finding {
  kind: string;
  severity: "error" | "warning" | "info";
  message: string;
  /** `message`, in parts. */
  phrases: Phrase[];
  /** All that the finding is about. */
  variables: string[];
}

export interface Findings {
  /** Worst first. */
  findings: Finding[];
  /** The checkpoints in which NaN or Inf was seen. */
  non_finite: string[];
}

// ---- trace(VariableRef, of_run, of_series, histograms) -> Slow<Trace>
// One variable through a series; in another run, the variable that it pairs with.

export interface TracePoint {
  checkpoint: string;
  step: number | null;
  summary: Summary;
  histogram?: Histogram;
}

export interface Trace {
  /** Only checkpoints that hold the variable. */
  points: TracePoint[];
}

// ---- scalars(run, optional source and tag) -> Scalars

export interface ScalarName {
  /** The run of event files, which often lies beside the checkpoints. */
  source: string;
  tag: string;
}

export interface Scalars {
  choices: ScalarName[];
  /** The loss unless another was asked for; null if there are no scalars. */
  chosen: ScalarName | null;
  /** TensorBoard keeps a sample, so a checkpoint's step may be missing. */
  steps: number[];
  values: Num[];
}
