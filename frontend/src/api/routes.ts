/** Names for parts of the generated contract. */
import type { Picture } from "./picture";
import type * as Api from "./types";

export type Route = keyof Api.Routes;
export type Params<R extends Route> = Api.Routes[R]["request"];
export type Result<R extends Route> = R extends "picture" ? Picture : Api.Routes[R]["answer"];

/** The server answers 202 with what it has so far, and 200 once `done`. */
export type Slow<T> = Omit<Api.SlowPictureHeader, "result"> & {
  result: T | null;
  /** Set in the tab alone, by Stop. */
  isStopped?: boolean;
};

export type Role = Api.ListedVariable["role"];
export type Status = NonNullable<Api.PairRow["status"]>;
export type VariableRef = Pick<Api.TensorRef, "run" | "checkpoint" | "variable" | "derive">;
export type SeriesRef = Pick<Api.Relative, "run" | "series">;
