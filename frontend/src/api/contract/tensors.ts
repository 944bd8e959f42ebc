import type { Num, VariableRef } from "./common";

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
