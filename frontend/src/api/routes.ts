import type { Picture } from "./picture";
import type * as Api from "./types";

/** Each route's parameters and result. */
export interface Routes {
  catalog: [{ scan: string }, Api.Catalog];
  variables: [Api.CheckpointRef, Api.Listing];
  sparklines: [Api.CheckpointRef & { variable: string[] }, Api.Sparklines];
  summary: [Api.TensorRef, Api.Distribution];
  layout: [Api.ViewRef, Api.Layout];
  cells: [Api.WindowRef, Api.Cells];
  picture: [Api.WindowRef & { pool_rows: number; pool_columns: number }, Picture];
  rows: [Api.TensorRef, Api.RowReport];
  compare: [Api.CompareRef, Api.Comparison];
  difference: [Api.TensorRef, Api.Difference];
  history: [Api.HistoryRef, Api.History];
  findings: [Api.SeriesRef, Api.Findings];
  trace: [Api.VariableRef & { of_run: string; of_series: string; histograms: boolean }, Api.Trace];
  scalars: [{ run: string } & Partial<Api.ScalarName>, Api.Scalars];
  verify: [{ run: string }, Api.Verification];
}

export type Route = keyof Routes;
export type Params<R extends Route> = Routes[R][0];
export type Result<R extends Route> = Routes[R][1];
