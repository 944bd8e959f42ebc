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
