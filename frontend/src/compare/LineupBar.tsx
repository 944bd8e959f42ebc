import type { CheckpointRef } from "../api/types";
import { useRuns } from "../catalog/context";
import {
  checkpointLabel,
  checkpointsOf,
  findCheckpoint,
  inRun,
  type Runs,
  siblingsOf,
} from "../catalog/runs";
import { useMatchingRuns } from "../catalog/useMatchingRuns";
import { useRelatives } from "../catalog/useRelatives";
import { formatInteger } from "../lib/format";
import { sharedEndings } from "../lib/names";
import { currentSettings, navigate } from "../state/location";
import { RESET_VIEWER, toPair } from "../state/moves";
import { Button } from "../ui/Button";
import { Name } from "../ui/Name";
import { Letter } from "./Letter";
import { letterOf, lineUp, newestOfEach, withA } from "./lineup";

/** A checkpoint's step or, where another of its run has that step too, its name. */
function stepOf(runs: Runs, ref: CheckpointRef): string {
  const checkpoint = findCheckpoint(runs, ref);
  const label = checkpoint && checkpointLabel(checkpoint);
  const alike = checkpointsOf(runs, ref.run).filter((one) => checkpointLabel(one) === label);
  return label && alike.length === 1 ? label : ref.checkpoint;
}

const describeCheckpoint = (runs: Runs, ref: CheckpointRef) => inRun(ref.run, stepOf(runs, ref));

/** The shortest titles that tell the columns apart. A run's name alone means its last save. */
export function columnTitles(runs: Runs, columns: CheckpointRef[]): string[] {
  const runCount = new Set(columns.map(({ run }) => run)).size;
  const isLast = (ref: CheckpointRef) => siblingsOf(runs, ref).at(-1)?.name === ref.checkpoint;
  if (runCount === columns.length)
    return columns.map((ref) => (isLast(ref) ? ref.run : describeCheckpoint(runs, ref)));
  return columns.map((ref) => (runCount === 1 ? stepOf(runs, ref) : describeCheckpoint(runs, ref)));
}

/** The baseline and the active column, with ways to change the lineup as a whole. */
export function LineupBar({ lineup, column }: { lineup: CheckpointRef[]; column: number }) {
  const runs = useRuns();
  const { found, isFiltered } = useMatchingRuns();
  const [a, b] = [lineup[0], lineup[column + 1]];
  const relatives = useRelatives(a).result?.runs ?? [];
  if (!a) return null;
  const everyRun = newestOfEach(found, a, relatives);
  const isEveryRun = `${everyRun.map(toPair)}` === `${lineup.map(toPair)}`;
  const endings = sharedEndings(lineup.map((ref) => describeCheckpoint(runs, ref)));
  const entry = (ref: CheckpointRef, position: number) => (
    <>
      <Letter position={position} count={lineup.length} />
      <Name
        text={describeCheckpoint(runs, ref)}
        sharedEnd={endings.get(describeCheckpoint(runs, ref))}
      />
    </>
  );
  const swap = (other: CheckpointRef) =>
    navigate({ ...RESET_VIEWER, ...withA(lineup, other, currentSettings()) });
  return (
    <>
      {entry(a, 0)}
      {b && (
        <>
          <Button look="icon" name="Swap A and B" onClick={() => swap(b)}>
            ⇄
          </Button>
          {entry(b, column + 1)}
        </>
      )}
      {lineup.length > 2 && (
        <>
          <span class="muted">
            ({column + 1} of {formatInteger(lineup.length - 1)})
          </span>
          <Button
            look="icon"
            name={`Remove ${letterOf(column + 1, lineup.length)}`}
            title="Remove this column"
            onClick={() => navigate(lineUp(lineup.toSpliced(column + 1, 1)))}
          >
            ×
          </Button>
          <Button onClick={() => b && navigate({ ...lineUp([a, b]), column: 0 })}>
            Only this pair
          </Button>
        </>
      )}
      {everyRun.length > 1 && !isEveryRun && (
        <Button onClick={() => navigate({ ...lineUp(everyRun), column: 0 })}>
          Newest of {isFiltered ? "matching runs" : "every run"}
        </Button>
      )}
    </>
  );
}
