import type { Problem, Role } from "./common";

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

// ---- verify(run) -> Slow<Verification>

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
