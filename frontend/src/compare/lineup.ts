/** The checkpoints being compared: the baseline A first, then one for each column. */
import type { CheckpointInfo, CheckpointRef, RunInfo } from "../api/types";
import { isRelated, sortBySimilarity } from "../catalog/relatives";
import {
  checkpointsOf,
  findCheckpoint,
  newestRef,
  type Runs,
  sameCheckpoint,
  siblingsOf,
} from "../catalog/runs";
import { clamp } from "../lib/numbers";
import type { TextPair } from "../state/codecs";
import { toPair } from "../state/moves";
import type { Change } from "../state/settings";

const hasReadable = (run: RunInfo) => run.checkpoints.some(({ problem }) => !problem);

/** `current` with the step before it or, if it is the first, with the one after. */
function neighbours(current: CheckpointRef, among: CheckpointInfo[]) {
  const steps = among
    .filter(({ name, problem }) => !problem || name === current.checkpoint)
    .map(({ name }) => ({ run: current.run, checkpoint: name }));
  const position = steps.findIndex((step) => sameCheckpoint(step, current));
  return steps.length > 1 ? steps.slice(Math.max(position - 1, 0)).slice(0, 2) : null;
}

/**
 * The checkpoints in the URL. By default, the inspected checkpoint and its likeliest match: the
 * newest of a related run, else a neighbour in its own run, else any other.
 */
export function comparedCheckpoints(runs: Runs, named: TextPair[], current: CheckpointRef | null) {
  if (named.length > 0) return named.map(([run, checkpoint]) => ({ run, checkpoint }));
  if (!current) return [];
  const own = findCheckpoint(runs, current);
  const all = [...runs.values()];
  const [other] = sortBySimilarity(
    own,
    all.filter((run) => run.name !== current.run && hasReadable(run)),
  );
  const theirs = newestRef(other, own?.series);
  // The run that is listed first becomes the baseline.
  const first = all.find((run) => run === other || run.name === current.run);
  const across = theirs && (first === other ? [theirs, current] : [current, theirs]);
  if (across && other && isRelated(own, other)) return across;
  return (
    neighbours(current, siblingsOf(runs, current)) ??
    neighbours(current, checkpointsOf(runs, current.run)) ??
    across ?? [current]
  );
}

export const letterOf = (position: number, count: number) =>
  position === 0 ? "A" : count > 2 ? `B${position}` : "B";

/** The URL's `column`, clamped to the existing columns. */
export const activeColumn = (lineup: CheckpointRef[], column: number) =>
  clamp(column, 0, lineup.length - 2);

export const lineUp = (refs: CheckpointRef[]): Change => ({ compare: refs.map(toPair) });

/** Puts a checkpoint at a position. If it is already in the lineup, the two are swapped. */
function withAt(lineup: CheckpointRef[], position: number, ref: CheckpointRef): Change {
  const displaced = lineup[position];
  const traded = lineup.map((one) => (displaced && sameCheckpoint(one, ref) ? displaced : one));
  return lineUp(traded.toSpliced(position, 1, ref));
}

export const withA = (lineup: CheckpointRef[], ref: CheckpointRef) => withAt(lineup, 0, ref);

/** Activates the column that holds `ref`, or else puts `ref` in the active column. */
export function withB(lineup: CheckpointRef[], column: number, ref: CheckpointRef): Change {
  const position = lineup.findIndex((one) => sameCheckpoint(one, ref));
  if (position > 0) return { column: position - 1 };
  return position === 0 ? {} : withAt(lineup, activeColumn(lineup, column) + 1, ref);
}

export const withAdded = (lineup: CheckpointRef[], ref: CheckpointRef): Change => ({
  ...lineUp([...lineup, ref]),
  column: Math.max(0, lineup.length - 1),
});

/** The run of the baseline stays first. */
export function newestOfEach(runs: RunInfo[], baseline: string | undefined, series?: string) {
  return runs
    .filter(hasReadable)
    .toSorted((a, b) => Number(b.name === baseline) - Number(a.name === baseline))
    .flatMap((run) => newestRef(run, series) ?? []);
}
