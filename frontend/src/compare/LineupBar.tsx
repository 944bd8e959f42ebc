import type { CheckpointRef } from "../api/types";
import { useRuns } from "../catalog/context";
import { checkpointLabel, findCheckpoint, inRun, type Runs } from "../catalog/runs";
import { useMatchingRuns } from "../catalog/useMatchingRuns";
import { useRelatives } from "../catalog/useRelatives";
import { formatInteger } from "../lib/format";
import { navigate, useSettings } from "../state/location";
import { RESET_VIEWER } from "../state/moves";
import { Name } from "../ui/Name";
import { Letter } from "./Letter";
import { letterOf, lineUp, newestOfEach } from "./lineup";

function stepOf(runs: Runs, ref: CheckpointRef): string {
  const checkpoint = findCheckpoint(runs, ref);
  return checkpoint ? checkpointLabel(checkpoint) : ref.checkpoint;
}

const describeCheckpoint = (runs: Runs, ref: CheckpointRef) => inRun(ref.run, stepOf(runs, ref));

/** The shortest titles that tell the columns apart. */
export function columnTitles(runs: Runs, columns: CheckpointRef[]): string[] {
  const runCount = new Set(columns.map(({ run }) => run)).size;
  if (runCount === columns.length) return columns.map(({ run }) => run);
  return columns.map((ref) => (runCount === 1 ? stepOf(runs, ref) : describeCheckpoint(runs, ref)));
}

/** The baseline and the active column, with ways to change the lineup as a whole. */
export function LineupBar({ lineup, column }: { lineup: CheckpointRef[]; column: number }) {
  const runs = useRuns();
  const { pairs, named_in } = useSettings("pairs", "named_in");
  const { found, isFiltered } = useMatchingRuns();
  const [a, b] = [lineup[0], lineup[column + 1]];
  const relatives = useRelatives(a)?.runs ?? [];
  if (!a) return null;
  const everyRun = newestOfEach(found, a, relatives);
  const entry = (ref: CheckpointRef, position: number) => (
    <>
      <Letter position={position} count={lineup.length} />
      <Name text={describeCheckpoint(runs, ref)} />
    </>
  );
  const swap = (other: CheckpointRef) =>
    navigate({
      ...RESET_VIEWER,
      ...lineUp(lineup.with(0, other).with(column + 1, a)),
      pairs: pairs.map(([first, second]) => [second, first]),
      named_in: named_in === "a" ? "b" : "a",
    });
  return (
    <>
      {entry(a, 0)}
      {b && (
        <>
          <button
            type="button"
            class="icon"
            aria-label="Swap A and B"
            title="Swap A and B"
            onClick={() => swap(b)}
          >
            ⇄
          </button>
          {entry(b, column + 1)}
        </>
      )}
      {lineup.length > 2 && (
        <>
          <span class="muted">
            ({column + 1} of {formatInteger(lineup.length - 1)})
          </span>
          <button
            type="button"
            class="icon"
            aria-label={`Remove ${letterOf(column + 1, lineup.length)}`}
            title="Remove this column"
            onClick={() => navigate(lineUp(lineup.toSpliced(column + 1, 1)))}
          >
            ×
          </button>
          <button
            type="button"
            class="button"
            onClick={() => b && navigate({ ...lineUp([a, b]), column: 0 })}
          >
            Only this pair
          </button>
        </>
      )}
      {everyRun.length > 1 && (
        <button
          type="button"
          class="button"
          onClick={() => navigate({ ...lineUp(everyRun), column: 0 })}
        >
          Newest of {isFiltered ? "matching runs" : "every run"}
        </button>
      )}
    </>
  );
}
