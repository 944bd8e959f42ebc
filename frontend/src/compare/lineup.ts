/** The checkpoints being compared: the baseline A first, then one for each column. */
import type { CheckpointRef, Relative } from "../api/types";
import { sameCheckpoint } from "../catalog/runs";
import { clamp } from "../lib/numbers";
import { toPair } from "../state/moves";
import type { Change, Settings } from "../state/settings";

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

type Sided = Pick<Settings, "pairs" | "renames" | "renamed_side" | "named_in" | "scopes">;

const otherSide = (side: "a" | "b") => (side === "a" ? "b" : "a");

/** Makes `ref` the baseline. If it trades places with A, the settings that name a side follow. */
export function withA(lineup: CheckpointRef[], ref: CheckpointRef, settings: Sided): Change {
  const placed = withAt(lineup, 0, ref);
  if (!lineup.slice(1).some((one) => sameCheckpoint(one, ref))) return placed;
  return {
    ...placed,
    pairs: settings.pairs.map(([first, second]) => [second, first]),
    renamed_side: settings.renames.length > 0 ? otherSide(settings.renamed_side) : "a",
    named_in: otherSide(settings.named_in),
    scopes: settings.scopes && [settings.scopes[1], settings.scopes[0]],
  };
}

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

/** The best match of each of `runs`, in their order, after the baseline. */
export const newestOfEach = (runs: { name: string }[], a: CheckpointRef, relatives: Relative[]) =>
  [a, ...runs.flatMap(({ name }) => relatives.filter(({ run }) => run === name))].map(
    ({ run, checkpoint }) => ({ run, checkpoint }),
  );
