/**
 * What the server takes and answers. Every route is a GET, relative to the tab's page.
 * A failure is a 4xx holding an `ErrorBody`. Booleans travel as 1 and 0, lists of numbers joined
 * by commas, and lists of text as a repeated parameter.
 */

/** JSON has no NaN, no infinity and no exact integer past 2^53, so those arrive as text. */
export type Num = number | string;

export interface Problem {
  code:
    | "not_found"
    | "bad_request"
    | "bad_selection"
    | "too_large"
    | "unsupported"
    | "being_written"
    | "incomplete"
    | "damaged"
    | "gone"
    /** The files were replaced during the read; asking again reads the new ones. */
    | "changed"
    | "unreadable";
  message: string;
}

export interface ErrorBody {
  error: Problem;
}

/**
 * Slow work. The server waits briefly, then answers 202 with what it has so far, and 200 once
 * `done`. It drops work that nobody has asked about for ten seconds.
 */
export interface Slow<T> {
  done: boolean;
  /** From 0 to 1. */
  progress: number;
  result: T | null;
}

export type Role = "weight" | "optimizer" | "other";

// A route that names a checkpoint also takes its `version` (and `version_b` for `checkpoint_b`),
// and answers `changed` if the files are no longer those.
export interface CheckpointRef {
  run: string;
  checkpoint: string;
}

/** `variable` is a name or a key. */
export interface VariableRef extends CheckpointRef {
  variable: string;
}

// ---- catalog(scan) -> Slow<Catalog>. A new value of `scan` looks at the disk again. Until it is
// done, steps come from file names and `problem` may be missing.

export interface CheckpointInfo {
  /** Unique within the run. */
  name: string;
  /** Checkpoints of one run that share this are steps of one model. */
  series: string;
  step: number | null;
  epoch: number | null;
  format: string;
  bytes: number;
  /** Unix seconds. */
  modified: number;
  /** Differs whenever the files do. */
  version: string;
  problem?: Problem;
}

export interface RunInfo {
  name: string;
  /** Oldest first. */
  checkpoints: CheckpointInfo[];
}

export interface Catalog {
  runs: RunInfo[];
  /** Where the server looked. */
  places: string[];
  /** Folders that are missing or unreadable, and limits that the scan met. */
  warnings: string[];
}

// ---- variables(CheckpointRef) -> Listing

export interface VariableInfo {
  key: string;
  /** Unique within the checkpoint. Scopes are split by "/" or, in a name without one, by ".". */
  name: string;
  shape: number[];
  /** A NumPy name, "string" or "variant". */
  dtype: string;
  role: Role;
  bytes: number;
  trainable?: boolean;
  /** For an optimizer slot or a moving average: its weight's name, and which slot this is. */
  slot_of?: string;
  slot?: string;
  /** The name of the variable whose storage this shares; its size counts there only. */
  tied_to?: string;
  /** Why it has no values to show. */
  problem?: Problem;
}

export interface Listing {
  /** In the model's order where that is known, else by name. */
  variables: VariableInfo[];
  /** What `open_checkpoint` takes. */
  path: string;
  /** Plain values stored with the tensors, as text. */
  details: Record<string, string>;
}

// ---- sparklines(CheckpointRef, variable repeated, at most 64) -> Sparklines

/** Counts in 24 bins by variable, from a sample; null where there are no finite numbers. */
export interface Sparklines {
  counts: Record<string, number[] | null>;
}

// ---- Tensors. The routes below take a `TensorRef`: one variable or, with the `_b` fields, a side
// of a pair. A pair whose shapes differ is cut to its overlap; ranks that differ are an error.

export interface TensorRef extends VariableRef {
  run_b?: string;
  checkpoint_b?: string;
  variable_b?: string;
  /** `PairRow.axes`. */
  axes_b?: number[];
  side?: "a" | "b" | "delta";
}

export interface ViewRef extends TensorRef {
  /** Another shape as typed, such as "[12, -1, 64]". It applies before `select`. */
  view_as?: string;
  /** A NumPy selection as typed. */
  select?: string;
}

// ---- summary(TensorRef) -> Slow<Distribution>. Complex numbers count by magnitude.

export interface Summary {
  size: number;
  /** Over finite values; null when there are none. */
  min: Num | null;
  max: Num | null;
  mean: Num | null;
  std: Num | null;
  l2: Num;
  zeros: number;
  nans: number;
  infs: number;
  first_non_finite: number[] | null;
}

export interface Histogram {
  counts: number[];
  edges: number[];
}

export interface Distribution {
  summary: Summary;
  histogram: Histogram;
  /** True for the estimate that a large tensor gives first. */
  sampled: boolean;
}

// ---- layout(ViewRef) -> Layout. The server alone parses what people type.

/** An axis holds the indices start, start + step, ...: `count` of them. `step` may be negative. */
export interface AxisRange {
  start: number;
  step: number;
  count: number;
  /** The selection named a single index here. */
  fixed: boolean;
}

export interface Layout {
  /** After `view_as`, before `select`. */
  shape: number[];
  dtype: string;
  axes: AxisRange[];
}

// ---- A plane lays the selection out in two dimensions. `rows` and `columns` each list up to two
// axes of `Layout.shape`, outer first (a [h, w, in, out] kernel as tiles is rows 2,0 and columns
// 3,1); an empty list is one cell wide. `select` must leave one index on every other axis.

export interface WindowRef extends ViewRef {
  rows: number[];
  columns: number[];
  /** In cells of the plane, ends excluded; cut to the plane. */
  top: number;
  bottom: number;
  left: number;
  right: number;
}

// ---- cells(WindowRef), at most 20,000 cells -> Cells

/** Exact values: the shortest text that reads back the same in the stored type. */
export interface Cells {
  values: string[][];
}

// ---- picture(WindowRef, pool_rows, pool_columns), at most 1024 x 1024 bins -> bytes
//
// A bin covers pool_rows x pool_columns cells, counted from `top` and `left`. The body is a
// little-endian uint32 n, n bytes of JSON holding a `Slow<PictureHeader>` (n is a multiple of 4),
// and then, unless its result is null, three row-major arrays of height x width: Float32 lowest
// and Float32 highest finite value (NaN without one), and Uint8 flags (1 NaN, 2 +Inf, 4 -Inf).

export interface PictureHeader {
  height: number;
  width: number;
  /** Multiply the values by this; it is 1 unless they would not fit a Float32. */
  scale: number;
  /** True for the first picture of a large window, which shows one cell of each bin. */
  sampled: boolean;
}

// ---- slice(ViewRef, format = npy | csv | json) -> a download of the selection

// ---- rows(TensorRef) -> Slow<RowReport>. Rows lie along the first axis; `side` is ignored.

export interface RowEntry {
  row: number;
  /** A's norm; for a pair also B's and that of B - A. Over finite values. */
  norm: Num;
  norm_b?: Num;
  change?: Num;
}

export interface RowPoint {
  row: number;
  a: [number, number];
  b?: [number, number];
}

export interface RowReport {
  count: number;
  /** Rows in which any element differs; null without a pair. */
  moved: number | null;
  /** All-zero rows and rows with NaN or Inf (of B, in a pair): how many, and the first 100. */
  zero: { count: number; rows: number[] };
  non_finite: { count: number; rows: number[] };
  /** Lowest and highest row norm (of B - A, in a pair) in each run of `pool` rows. */
  profile: { pool: number; low: Num[]; high: Num[] };
  /** The 50 largest by norm or, in a pair, the 50 that moved most. */
  top: RowEntry[];
  /** A PCA of a sample of the rows that includes `top`; `explained` is a share per component. */
  projection: { points: RowPoint[]; explained: [number, number] };
}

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

// ---- verify(run, optional checkpoint) -> Slow<Verification>

export interface VerifiedCheckpoint {
  checkpoint: string;
  whole: boolean;
  /** How many variables have a stored checksum, of how many. */
  checksummed: number;
  variables: number;
  damaged: { variable: string; message: string }[];
  problem?: Problem;
}

export interface Verification {
  checkpoints: VerifiedCheckpoint[];
  newest_whole: string | null;
}
