// Generated from the server's routes by `make format`. Do not edit.
/** JSON has no NaN, infinity or exact integer past 2^53, so those arrive as text. */
export type Num = number | string;
export const SLOW_ROUTES = [
  "catalog",
  "verify",
  "history",
  "trace",
  "sweep",
  "compare",
  "model",
  "model_change",
  "summary",
  "locate",
  "rows",
  "row_page",
  "spectrum",
  "difference"
];
export const SCOPE_SEPARATOR = "[/.]";

export interface Contract {
  routes: Routes;
  asking: Asking;
  failure: Failure;
  picture: SlowPictureHeader;
}
export interface Routes {
  runs: RunsRoute;
  variables: VariablesRoute;
  slice: SliceRoute;
  part: PartRoute;
  halt: HaltRoute;
  catalog: CatalogRoute;
  relatives: RelativesRoute;
  verify: VerifyRoute;
  history: HistoryRoute;
  trace: TraceRoute;
  scalars: ScalarsRoute;
  sweep: SweepRoute;
  sweep_file: SweepFileRoute;
  derivations: DerivationsRoute;
  sparklines: SparklinesRoute;
  sizes: SizesRoute;
  compare: CompareRoute;
  comparison_file: ComparisonFileRoute;
  model: ModelRoute;
  model_change: ModelChangeRoute;
  summary: SummaryRoute;
  layout: LayoutRoute;
  cells: CellsRoute;
  picture: PictureRoute;
  locate: LocateRoute;
  rows: RowsRoute;
  row_page: RowPageRoute;
  rows_file: RowsFileRoute;
  spectrum: SpectrumRoute;
  difference: DifferenceRoute;
}
export interface RunsRoute {
  request: ScanRef;
  answer: RunList;
}
/**
 * A new value of `scan` looks at the disk again.
 */
export interface ScanRef {
  scan?: string;
}
/**
 * `places` is where the search looked, and `warnings` says what it could not look at.
 */
export interface RunList {
  runs: RunInfo[];
  places: string[];
  warnings: string[];
}
/**
 * Checkpoints are oldest first. `newest` is the one that the run stands for.
 * In a run that is `unread`, steps come from names and problems are not yet known.
 */
export interface RunInfo {
  name: string;
  checkpoints: CheckpointInfo[];
  newest: string;
  unread?: boolean;
}
/**
 * `modified` is in Unix seconds, and `version` differs whenever the files do.
 * `fault` is what an earlier reading of its values found.
 */
export interface CheckpointInfo {
  name: string;
  series: string;
  step: number | null;
  epoch: number | null;
  format: string;
  bytes: number;
  modified: number;
  version: string;
  problem?: Problem | null;
  fault?: ("damaged" | "non_finite") | null;
}
export interface Problem {
  code:
    | "bad_request"
    | "bad_selection"
    | "being_written"
    | "changed"
    | "damaged"
    | "gone"
    | "incomplete"
    | "not_found"
    | "too_large"
    | "unreadable"
    | "unsupported";
  message: string;
}
export interface VariablesRoute {
  request: VariablesRef;
  answer: Listing;
}
export interface VariablesRef {
  run: string;
  checkpoint: string;
  derive?: string | null;
  version?: string | null;
}
/**
 * Variables are in the model's order where that is known, and otherwise by name.
 */
export interface Listing {
  name: string;
  path: string;
  step: number | null;
  format: string;
  details: {
    [k: string]: string;
  };
  totals: {
    [k: string]: Total;
  };
  variables: ListedVariable[];
  parameters: Parameters;
  derivation: string[];
}
export interface Total {
  elements: number;
  bytes: number;
}
/**
 * An optimizer slot names its weight in `slot_of`. A variable that shares its storage with
 * another names it in `tied_to`, and its size counts only there. `stacked` says what the leading
 * axes count, if one variable holds the weights of many layers or experts.
 */
export interface ListedVariable {
  key: string;
  name: string;
  shape: number[];
  dtype: string;
  role: "optimizer" | "other" | "weight";
  bytes: number;
  trainable?: boolean | null;
  slot_of?: string | null;
  slot?: string | null;
  tied_to?: string | null;
  problem?: Problem | null;
  stacked?: ("expert" | "layer")[] | null;
  slot_guess?: string | null;
  made_of?: string[] | null;
}
/**
 * `count` is null for packed weights, which count once they are dequantised. `note` says what
 * is left out of it, besides tied weights.
 */
export interface Parameters {
  count: number | null;
  note: string | null;
}
export interface SliceRoute {
  request: SliceRef;
  answer: null;
}
export interface SliceRef {
  run: string;
  checkpoint: string;
  variable: string;
  version?: string | null;
  derive?: string | null;
  run_b?: string | null;
  checkpoint_b?: string | null;
  version_b?: string | null;
  derive_b?: string | null;
  variable_b?: string | null;
  view_a?: string;
  view_b?: string;
  side?: "a" | "b" | "delta";
  view_as?: string;
  select?: string;
  format?: "csv" | "json" | "npy";
}
export interface PartRoute {
  request: PartRef;
  answer: null;
}
export interface PartRef {
  digest: string;
}
export interface HaltRoute {
  request: HaltRef;
  answer: null;
}
/**
 * With `pause`, the next poll goes on from the very same place.
 */
export interface HaltRef {
  job: string[];
  pause?: boolean;
}
export interface CatalogRoute {
  request: CatalogRef;
  answer: RunList;
}
/**
 * `show` names the runs that are on show, which are looked at first and in full.
 */
export interface CatalogRef {
  scan?: string;
  show?: string[];
}
export interface RelativesRoute {
  request: CheckpointRef;
  answer: Relatives;
}
export interface CheckpointRef {
  run: string;
  checkpoint: string;
}
/**
 * `runs` has the likeliest to hold the same model first. `lineup` is the default comparison.
 */
export interface Relatives {
  runs: Relative[];
  lineup: CheckpointRef[];
}
/**
 * The checkpoint of another run that is the best match for a given one.
 */
export interface Relative {
  run: string;
  checkpoint: string;
  series: string;
}
export interface VerifyRoute {
  request: RunRef;
  answer: Check;
}
export interface RunRef {
  scan?: string;
  run: string;
  first_step?: number | null;
  last_step?: number | null;
  every?: number;
}
export interface Check {
  verdict: string;
  outcome: "failed" | "passed" | "unknown";
  coverage: Coverage;
  findings: Finding[];
  runs: CheckedRun[];
  checkpoints: CheckedCheckpoint[];
}
/**
 * Checkpoints whose values were all `read`, those of which only the chosen variables were
 * (`in_part`), those that could not be read in full, and those that were left out or not judged.
 * `unlisted` has the folders that could not be searched.
 */
export interface Coverage {
  read: number;
  in_part: number;
  unreadable: number;
  skipped: number;
  unlisted: string[];
}
/**
 * `phrases` is `message` in parts. `variable` and `checkpoint` are the first of all
 * the `variables` and `checkpoints` concerned.
 */
export interface Finding {
  kind: string;
  severity: "error" | "info" | "warning";
  run: string;
  checkpoint: string;
  step: number | null;
  variable: string | null;
  index: number[] | null;
  message: string;
  variables: string[];
  checkpoints: string[];
  phrases: Phrase[];
}
export interface Phrase {
  text: string;
  link?: Evidence | null;
}
/**
 * A checkpoint to inspect or, with `against` as A, to compare.
 */
export interface Evidence {
  checkpoint: string;
  variable?: string | null;
  index?: number[] | null;
  against?: string | null;
}
/**
 * `resume_from` is a path, and `resume_checkpoint` the name of that checkpoint in the run.
 * `passed_over` has the later saves, newest first. `advice` says all this in a sentence.
 */
export interface CheckedRun {
  name: string;
  resume_from: string | null;
  resume_checkpoint: string | null;
  passed_over: PassedOver[];
  advice: string;
}
export interface PassedOver {
  checkpoint: string;
  reason: string;
}
/**
 * `checksummed` says how many of the `variables` have a stored checksum.
 */
export interface CheckedCheckpoint {
  run: string;
  checkpoint: string;
  whole: boolean;
  non_finite: boolean;
  checksummed: number;
  variables: number;
  damaged: DamagedVariable[];
  problem?: Problem | null;
}
export interface DamagedVariable {
  variable: string;
  message: string;
}
export interface HistoryRoute {
  request: HistoryRef;
  answer: History;
}
export interface HistoryRef {
  roles?: ("optimizer" | "other" | "weight")[];
  include?: string[];
  exclude?: string[];
  within?: string;
  metric?: "base" | "first" | "norm" | "previous" | "run" | "zeros";
  by?: "component" | "scope" | "variable";
  checkpoint_b?: string | null;
  role?: "optimizer" | "other" | "weight";
  series?: string | null;
  series_b?: string | null;
  first_step?: number | null;
  last_step?: number | null;
  every?: number;
  lenient?: boolean;
  run: string;
  run_b?: string | null;
  derive?: string | null;
}
/**
 * The map is of one series, with the `best` or `last` saves of the same model. The other
 * fields are of the whole run, as far as it was read, and are those of a check.
 * For the metric "run", `parting` says where the two runs start to differ.
 */
export interface History {
  metric: "base" | "first" | "norm" | "previous" | "run" | "zeros";
  series: string;
  variables: string[];
  columns: HistoryColumn[];
  verdict: string;
  outcome: "failed" | "passed" | "unknown";
  coverage: Coverage;
  findings: Finding[];
  resume: CheckedRun;
  non_finite: string[];
  damaged: string[];
  parting?: string | null;
  derivation?: string[];
}
/**
 * `against` is what a change is measured from. `values` is null until the checkpoint is read.
 * It and `marks` go by position in the map's `variables`. `whole` and `whole_mark` are those of
 * all the variables together.
 */
export interface HistoryColumn {
  checkpoint: string;
  step: number | null;
  against: CheckpointRef | null;
  values: (Num | null)[] | null;
  marks: {
    [k: string]: "absent" | "inf" | "nan" | "shape" | "unreadable";
  };
  problem?: Problem | null;
  whole?: Num | null;
  whole_mark?: ("absent" | "inf" | "nan" | "shape" | "unreadable") | null;
  sampled?: boolean[] | null;
}
export interface TraceRoute {
  request: TraceRef;
  answer: Trace;
}
export interface TraceRef {
  run: string;
  checkpoint: string;
  derive?: string | null;
  variable: string;
  of_run: string;
  of_series?: string | null;
  histograms?: boolean;
  version?: string | null;
}
export interface Trace {
  points: TracePoint[];
  unreadable: string[];
}
export interface TracePoint {
  checkpoint: string;
  step: number | null;
  summary: Summary;
  histogram?: Histogram | null;
  is_faulty?: boolean;
}
/**
 * `min`, `max`, `mean`, `std` and `l2` are over the finite values; the first four are None
 * when there are none. `min` and `max` of integers are exact. Complex numbers count by magnitude.
 */
export interface Summary {
  size: number;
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
export interface ScalarsRoute {
  request: ScalarsRef;
  answer: Scalars;
}
export interface ScalarsRef {
  source?: string | null;
  tag?: string | null;
  placements?: [string, string][];
  curve?: boolean;
  series?: string | null;
  run: string;
}
/**
 * `chosen` is null if there are no scalars. `placement` says how the `saves` were given their
 * values or, if there are none, why; `rivals` are then the formulas that the evidence allows.
 */
export interface Scalars {
  choices: ScalarChoice[];
  chosen: ScalarName | null;
  steps: number[];
  values: Num[];
  saves: SaveScalar[];
  best: string | null;
  placement: string;
  rivals: string[];
  problems: string[];
}
/**
 * `label` is the tag, after as much of the source as tells it from the others.
 */
export interface ScalarChoice {
  source: string;
  tag: string;
  label: string;
}
/**
 * `source` is the run of event files, which often lies beside the checkpoints.
 */
export interface ScalarName {
  source: string;
  tag: string;
}
/**
 * `step` is the one that the value was logged under. Unless `exact`, that was earlier.
 */
export interface SaveScalar {
  checkpoint: string;
  value: Num;
  step: number;
  exact: boolean;
}
export interface SweepRoute {
  request: SweepRef;
  answer: Sweep;
}
/**
 * `lineup` has a run and a checkpoint for each row, the baseline first, and then how
 * its weights are derived, or "" for the stored ones.
 */
export interface SweepRef {
  source?: string | null;
  tag?: string | null;
  placements?: [string, string, string][];
  lineup: [string, string, string][];
}
/**
 * The `matrix` and the `paths` are null until they are measured.
 */
export interface Sweep {
  verdict: string;
  rows: SweepRow[];
  settings: SettingColumn[];
  scalar: string | null;
  matrix?: DistanceMatrix | null;
  paths?: Paths | null;
}
/**
 * `best` names the run's best save by the scalar, and `change` is |B - A| / |A| from the first
 * row. `finding` is the run's worst error or warning, or else a save that was still being written.
 * It is known once the run `is_examined`.
 */
export interface SweepRow {
  run: string;
  checkpoint: string;
  step: number | null;
  scalar: Num | null;
  best: string | null;
  change?: Num | null;
  set_aside?: string | null;
  is_far?: boolean;
  is_examined?: boolean;
  finding?: WorstFinding | null;
}
export interface WorstFinding {
  severity: "error" | "info" | "warning";
  kind: string;
  step: number | null;
  message: string;
}
/**
 * A value for each run, which is null if the run does not store the setting.
 */
export interface SettingColumn {
  name: string;
  label: string;
  values: (string | null)[];
}
/**
 * `rows` are positions in the table, with alike runs together. The distances are over the
 * `shared` values that all of them have, of `largest` in the largest model.
 */
export interface DistanceMatrix {
  rows: number[];
  distances: Num[][];
  shared: number;
  largest: number;
  is_inferred: boolean;
}
/**
 * `explained` is each axis's share of the variance among the points. Of all the `saves`,
 * `read` were taken, evenly spaced.
 */
export interface Paths {
  runs: RunPath[];
  explained: number[];
  saves: number;
  read: number;
}
/**
 * `gap` says why some saves, or all, have no point. `leaves` means that the last is far out.
 */
export interface RunPath {
  run: string;
  points: PathPoint[];
  gap: string | null;
  leaves: boolean;
}
export interface PathPoint {
  checkpoint: string;
  x: number;
  y: number;
}
export interface SweepFileRoute {
  request: SweepRef;
  answer: null;
}
export interface DerivationsRoute {
  request: DerivationsRequest;
  answer: Derivations;
}
/**
 * `checkpoints` is one checkpoint, or the lineup of a comparison. `base` holds the user's
 * choice for the adapters, if any, and `scopes` a scope for each checkpoint.
 */
export interface DerivationsRequest {
  checkpoints: [string, string][];
  base?: [string, string][];
  scopes?: string[];
  for_history?: boolean;
}
/**
 * `is_default` if comparing what is stored would mislead. With a `problem`, only what is
 * stored can be shown. `copies` are those of the first checkpoint.
 */
export interface Derivations {
  sides: Derived[];
  is_default: boolean;
  copies: CopyInfo[];
  problem?: Problem | null;
}
/**
 * `derive` names it in a request, and `notes` say what was done. `kind` is what is stored.
 */
export interface Derived {
  kind: ("adapter" | "quantized" | "reparametrized") | null;
  derive: string | null;
  notes: string[];
}
/**
 * The scope `name` repeats the scope `of`, where "" is the model outside all copies.
 */
export interface CopyInfo {
  name: string;
  of: string;
}
export interface SparklinesRoute {
  request: SparklinesRef;
  answer: Sparklines;
}
export interface SparklinesRef {
  run: string;
  checkpoint: string;
  derive?: string | null;
  version?: string | null;
  variable?: string[];
}
/**
 * Histogram counts from a sample, for the variables that have finite numbers.
 */
export interface Sparklines {
  counts: {
    [k: string]: number[];
  };
}
export interface SizesRoute {
  request: VariablesRef;
  answer: Sizes;
}
/**
 * Bytes on disk, except for `missing`, which counts values that are listed but not there.
 *
 * `unused` is the rest of storages of which only a view was saved. `overhead` is whatever else the
 * files with values hold, and `other_files` gives the files without values by name.
 */
export interface Sizes {
  roles: {
    [k: string]: number;
  };
  unused: number;
  overhead: number;
  other_files: {
    [k: string]: number;
  };
  missing: number;
}
export interface CompareRoute {
  request: CompareRef;
  answer: ComparisonTable;
}
export interface CompareRef {
  roles?: ("optimizer" | "other" | "weight")[];
  include?: string[];
  exclude?: string[];
  within?: string;
  infer?: boolean;
  pairs?: [string, string][];
  renames?: [string, string][];
  rtol?: number;
  atol?: number;
  overlap?: boolean;
  renamed_side?: "a" | "b";
  lenient?: boolean;
  max_rel?: number | null;
  run: string;
  checkpoint: string;
  run_b: string;
  checkpoint_b: string;
  version?: string | null;
  version_b?: string | null;
  derive?: string | null;
  derive_b?: string | null;
}
/**
 * `verdict`, `rel_l2` and `coverage` are null, and `scopes` empty, until every row is measured.
 * `rel_l2` is of all paired weights. `settings` are those that differ, of `settings_compared`.
 */
export interface ComparisonTable {
  verdict: string | null;
  rows: PairRow[];
  scopes: {
    [k: string]: Figures;
  };
  rel_l2: Num | null;
  settings: SettingChange[];
  settings_compared: number;
  paired_by_rule?: number[];
  set_aside?: string[];
  coverage?: Coverage1 | null;
  quick_look?: string | null;
}
/**
 * `status` is null until measured. `reason` says why a pair was made, if not by name.
 * `axes` puts B's axes in A's order. `nearest` has partners to consider for an unpaired row.
 * `name` says which part of a fused or stacked variable this is. `hint` may explain a change.
 */
export interface PairRow {
  rel_l2: Num | null;
  max_abs: Num | null;
  max_index: number[] | null;
  cosine: number | null;
  size: number | null;
  changed: number | null;
  non_finite: number | null;
  name: string;
  a: ListedVariable | null;
  b: ListedVariable | null;
  status: ("changed" | "close" | "identical" | "only_a" | "only_b" | "shape" | "unreadable") | null;
  inferred: boolean;
  reason: string | null;
  axes: number[] | null;
  note: string | null;
  nearest: string[];
  hint?: string | null;
  view_a?: SideView | null;
  view_b?: SideView | null;
  sample?: Figures | null;
}
/**
 * How a side is lined up, as NumPy would spell it, and the shape that this gives.
 */
export interface SideView {
  text: string;
  shape: number[];
}
/**
 * Over the positions that are finite on both sides; `non_finite` counts the others.
 * `max_index` is where `max_abs` is, in A's axes. All are null where nothing was measured.
 */
export interface Figures {
  rel_l2: Num | null;
  max_abs: Num | null;
  max_index: number[] | null;
  cosine: number | null;
  size: number | null;
  changed: number | null;
  non_finite: number | null;
}
/**
 * The two values as text, with null for a side that does not store the setting.
 */
export interface SettingChange {
  name: string;
  a: string | null;
  b: string | null;
}
/**
 * Counts of rows. Those `read` had every value compared, some perhaps only `as_bytes`.
 * The values of the `unmatched` were not compared, for lack of a partner of that shape.
 */
export interface Coverage1 {
  read: number;
  as_bytes: number;
  unmatched: number;
  unreadable: number;
  left_out: LeftOut;
}
/**
 * What has no row. `by_role` and `by_filter` count pairs, `in_part` names the variables of
 * which pairs by hand take only some, and `damage` says why a side may lack variables.
 */
export interface LeftOut {
  by_role: {
    [k: string]: number;
  };
  by_filter: number;
  in_part: string[];
  damage: string[];
}
export interface ComparisonFileRoute {
  request: ComparisonFileRef;
  answer: null;
}
/**
 * `compared` has a run, a checkpoint and its version or "" for each column.
 */
export interface ComparisonFileRef {
  roles?: ("optimizer" | "other" | "weight")[];
  include?: string[];
  exclude?: string[];
  within?: string;
  infer?: boolean;
  pairs?: [string, string][];
  renames?: [string, string][];
  rtol?: number;
  atol?: number;
  overlap?: boolean;
  renamed_side?: "a" | "b";
  lenient?: boolean;
  max_rel?: number | null;
  search?: string;
  status_filter?: "all" | "changed" | "close" | "identical" | "shape" | "unpaired" | "unreadable";
  run: string;
  checkpoint: string;
  version?: string | null;
  derive?: string | null;
  derive_b?: string[];
  compared: [string, string, string][];
  column?: number;
  format: "csv" | "json";
}
export interface ModelRoute {
  request: ModelRef;
  answer: WholeModel;
}
/**
 * `layer` is the scope of a layer whose experts are wanted. `consent` allows a long read.
 */
export interface ModelRef {
  run: string;
  checkpoint: string;
  derive?: string | null;
  version?: string | null;
  roles?: ("optimizer" | "other" | "weight")[];
  figure?: string | null;
  kind?: "matrices" | "vectors";
  layer?: string | null;
  consent?: boolean;
}
/**
 * `overview` is null if the figure would read `scan_bytes` and nobody has consented.
 * `experts` is the grid of the one layer that was asked for.
 */
export interface WholeModel {
  figure: FigureChoice;
  figures: FigureChoice[];
  overview: Overview | null;
  experts?: Grid | null;
  scan_bytes?: number;
}
export interface FigureChoice {
  key: string;
  title: string;
  unit: "cosine" | "count" | "decibels" | "number" | "share" | "size";
}
/**
 * `grids` hold the repeated layers' variables of one `kind`, which is one of the `kinds` that
 * they have. `scopes` hold all that lies outside those layers, and `total` everything.
 */
export interface Overview {
  total: GridCell;
  kind: "matrices" | "vectors";
  kinds: ("matrices" | "vectors")[];
  grids: Grid[];
  scopes: ScopeLine[];
}
/**
 * `count` variables as one vector. `value` covers those that could be measured, and `marks`
 * counts those with a fault. `variable` is the one that the cell opens: the only one, or else the
 * first with a fault. `selection` picks the layer from a variable that stacks many.
 * A rank is the mean over the matrices, and has a `bound` if any was estimated.
 */
export interface GridCell {
  value: Num | null;
  count: number;
  marks?: {
    [k: string]: number;
  };
  variable?: string | null;
  selection?: string | null;
  bound?: ("about" | "over") | null;
}
export interface Grid {
  family: string;
  columns: GridColumn[];
  rows: GridRow[];
}
/**
 * One layer or expert or, where there are very many, a range that starts at `scope`.
 */
export interface GridColumn {
  label: string;
  scope: string;
  total: GridCell;
}
/**
 * A cell is null where the layer has no such component.
 */
export interface GridRow {
  component: string;
  cells: (GridCell | null)[];
  total: GridCell;
  has_experts?: boolean;
}
export interface ScopeLine {
  scope: string;
  cell: GridCell;
}
export interface ModelChangeRoute {
  request: ModelChangeRef;
  answer: WholeModel;
}
/**
 * The added fields are those of `ModelRef`.
 */
export interface ModelChangeRef {
  roles?: ("optimizer" | "other" | "weight")[];
  include?: string[];
  exclude?: string[];
  within?: string;
  infer?: boolean;
  pairs?: [string, string][];
  renames?: [string, string][];
  rtol?: number;
  atol?: number;
  overlap?: boolean;
  renamed_side?: "a" | "b";
  lenient?: boolean;
  max_rel?: number | null;
  run: string;
  checkpoint: string;
  run_b: string;
  checkpoint_b: string;
  version?: string | null;
  version_b?: string | null;
  derive?: string | null;
  derive_b?: string | null;
  figure?: string | null;
  kind?: "matrices" | "vectors";
  layer?: string | null;
  consent?: boolean;
}
export interface SummaryRoute {
  request: TensorRef;
  answer: Distribution;
}
/**
 * One variable or, with the `_b` fields, a side of a pair cut to its overlap.
 *
 * `view_a` and `view_b` line the sides up first, and are spelled as in NumPy: `[:16].T`.
 * With a `version`, the answer is `changed` once the checkpoint's files are others.
 */
export interface TensorRef {
  run: string;
  checkpoint: string;
  variable: string;
  version?: string | null;
  derive?: string | null;
  run_b?: string | null;
  checkpoint_b?: string | null;
  version_b?: string | null;
  derive_b?: string | null;
  variable_b?: string | null;
  view_a?: string;
  view_b?: string;
  side?: "a" | "b" | "delta";
}
export interface Distribution {
  summary: Summary;
  histogram: Histogram;
  sampled: boolean;
}
export interface LayoutRoute {
  request: ViewRef;
  answer: Layout;
}
/**
 * Another shape and a NumPy selection, as typed. The shape applies first.
 */
export interface ViewRef {
  run: string;
  checkpoint: string;
  variable: string;
  version?: string | null;
  derive?: string | null;
  run_b?: string | null;
  checkpoint_b?: string | null;
  version_b?: string | null;
  derive_b?: string | null;
  variable_b?: string | null;
  view_a?: string;
  view_b?: string;
  side?: "a" | "b" | "delta";
  view_as?: string;
  select?: string;
}
/**
 * `shape` is that after `view_as` and before `select`, and `selected_shape` that after.
 */
export interface Layout {
  shape: number[];
  selected_shape: number[];
  dtype: string;
  axes: AxisRange[];
}
/**
 * `count` indices from `start`. `fixed` means that the selection named a single index.
 */
export interface AxisRange {
  start: number;
  step: number;
  count: number;
  fixed: boolean;
}
export interface CellsRoute {
  request: WindowRef;
  answer: Cells;
}
/**
 * The selection laid out in a plane, and a rectangle of that with its ends excluded.
 *
 * `rows` and `columns` each list up to two axes, outer first. Every other axis needs one index.
 */
export interface WindowRef {
  run: string;
  checkpoint: string;
  variable: string;
  version?: string | null;
  derive?: string | null;
  run_b?: string | null;
  checkpoint_b?: string | null;
  version_b?: string | null;
  derive_b?: string | null;
  variable_b?: string | null;
  view_a?: string;
  view_b?: string;
  side?: "a" | "b" | "delta";
  view_as?: string;
  select?: string;
  rows?: number[];
  columns?: number[];
  top?: number;
  bottom?: number | null;
  left?: number;
  right?: number | null;
}
/**
 * Exact values as text.
 */
export interface Cells {
  values: string[][];
}
export interface PictureRoute {
  request: PictureRef;
  answer: null;
}
/**
 * A bin covers this many cells, counted from `top` and `left`.
 */
export interface PictureRef {
  run: string;
  checkpoint: string;
  variable: string;
  version?: string | null;
  derive?: string | null;
  run_b?: string | null;
  checkpoint_b?: string | null;
  version_b?: string | null;
  derive_b?: string | null;
  variable_b?: string | null;
  view_a?: string;
  view_b?: string;
  side?: "a" | "b" | "delta";
  view_as?: string;
  select?: string;
  rows?: number[];
  columns?: number[];
  top?: number;
  bottom?: number | null;
  left?: number;
  right?: number | null;
  pool_rows?: number;
  pool_columns?: number;
}
export interface LocateRoute {
  request: LocateRef;
  answer: Location;
}
/**
 * With `rows` or `columns`, the answer is a cell of the window. Else it is a tensor's index.
 */
export interface LocateRef {
  run: string;
  checkpoint: string;
  variable: string;
  version?: string | null;
  derive?: string | null;
  run_b?: string | null;
  checkpoint_b?: string | null;
  version_b?: string | null;
  derive_b?: string | null;
  variable_b?: string | null;
  view_a?: string;
  view_b?: string;
  side?: "a" | "b" | "delta";
  view_as?: string;
  select?: string;
  rows?: number[];
  columns?: number[];
  top?: number;
  bottom?: number | null;
  left?: number;
  right?: number | null;
  target: "extreme" | "max" | "min" | "non_finite";
}
/**
 * Null if the tensor has no such element.
 */
export interface Location {
  index: number[] | null;
}
export interface RowsRoute {
  request: RowsRef;
  answer: RowReport;
}
/**
 * Rows lie along the first axis, and columns along the last.
 */
export interface RowsRef {
  run: string;
  checkpoint: string;
  variable: string;
  version?: string | null;
  derive?: string | null;
  run_b?: string | null;
  checkpoint_b?: string | null;
  version_b?: string | null;
  derive_b?: string | null;
  variable_b?: string | null;
  view_a?: string;
  view_b?: string;
  side?: "a" | "b" | "delta";
  along?: "column" | "row";
}
/**
 * `count` rows are on both sides, and B has `added` more. `moved` is null without a pair, and
 * `zero` and `non_finite` are then about B. `notes` tell of ranges, and of what was left out.
 * `top` has the largest rows or those that moved most, and `projection` a sample with those.
 * `tokens` name the rows that are mentioned, and come from the file `vocabulary`.
 */
export interface RowReport {
  count: number;
  moved: number | null;
  added: number;
  notes: string[];
  zero: RowSet;
  non_finite: RowSet;
  profile: RowProfile;
  top: RowEntry[];
  projection: Projection;
  vocabulary: string | null;
  tokens: [number, string][];
}
/**
 * How many rows there are of some kind, and their first twenty runs, as first and last.
 */
export interface RowSet {
  count: number;
  ranges: [number, number][];
}
/**
 * The lowest and highest row norm (of B - A, in a pair) in each run of `pool` rows.
 */
export interface RowProfile {
  pool: number;
  low: Num[];
  high: Num[];
}
/**
 * A's norm and, for a pair, B's and that of B - A, over finite values. An added row has only
 * B's.
 */
export interface RowEntry {
  row: number;
  token: string | null;
  norm: Num | null;
  norm_b?: Num | null;
  change?: Num | null;
}
export interface Projection {
  points: RowPoint[];
  explained: number[];
}
/**
 * A row's two coordinates on each side.
 */
export interface RowPoint {
  row: number;
  a: number[];
  b?: number[] | null;
}
export interface RowPageRoute {
  request: RowPageRef;
  answer: RowPage;
}
/**
 * Without `find`, a page of the list. With it, of the rows that have that token or number.
 */
export interface RowPageRef {
  run: string;
  checkpoint: string;
  variable: string;
  version?: string | null;
  derive?: string | null;
  run_b?: string | null;
  checkpoint_b?: string | null;
  version_b?: string | null;
  derive_b?: string | null;
  variable_b?: string | null;
  view_a?: string;
  view_b?: string;
  side?: "a" | "b" | "delta";
  along?: "column" | "row";
  find?: string;
  offset?: number;
}
/**
 * Up to 50 of `total` entries, from `offset` on.
 */
export interface RowPage {
  entries: RowEntry[];
  offset: number;
  total: number;
}
export interface RowsFileRoute {
  request: RowsRef;
  answer: null;
}
export interface SpectrumRoute {
  request: TensorRef;
  answer: Spectrum;
}
/**
 * `values` descend. If `estimated`, they are only the leading ones.
 */
export interface Spectrum {
  rows: number;
  columns: number;
  largest: Num;
  stable_rank: number;
  rank_90: number | null;
  estimated: boolean;
  values: Num[];
}
export interface DifferenceRoute {
  request: TensorRef;
  answer: Figures;
}
/**
 * What the tab may add to any request.
 *
 * A long scan is held with its estimate, after a quick look if the `effort` is "quick", unless the
 * effort is "all". It counts as long sooner as one `among` several that start together, and
 * it reads the variables `on_screen` first. `seen` is the revision of the partial result that the
 * client has. With `in_parts` a large answer is sent as `server.parts` describes.
 */
export interface Asking {
  effort?: "all" | "ask" | "quick";
  among?: number;
  on_screen?: string[];
  seen?: string | null;
  in_parts?: boolean;
}
export interface Failure {
  error: Problem | null;
}
/**
 * The result of slow work or, until it is `done`, as much as has been published.
 *
 * Work with an `estimate` is held: it would take that long, and nobody has asked for all of it.
 * Work under way has a `job` to halt it by, and its `revision` differs whenever the result does.
 */
export interface SlowPictureHeader {
  done: boolean;
  progress: number;
  result: PictureHeader | null;
  estimate?: Estimate | null;
  seconds_left?: number | null;
  job?: string | null;
  revision?: string | null;
}
/**
 * A picture is a little-endian uint32 n, n bytes of JSON with a `Slow` of this, and three
 * row-major arrays: the lowest and highest finite value as float32, and uint8 flags (1 NaN,
 * 2 +Inf, 4 -Inf). Values are to be multiplied by `scale`. A sample shows one cell of each bin.
 */
export interface PictureHeader {
  height: number;
  width: number;
  scale: number;
  sampled: boolean;
}
/**
 * What is left to read, without what is cached.
 */
export interface Estimate {
  bytes: number;
  seconds: number;
}
