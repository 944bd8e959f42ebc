/** Look-ups in the catalog. */

import type { SeriesRef } from "../api/routes";
import type { CheckpointInfo, CheckpointRef, CompareRef, RunInfo } from "../api/types";
import { recipeOf } from "../derived/recipes";

export type Runs = ReadonlyMap<string, RunInfo>;

export const indexRuns = (runs: RunInfo[]): Runs => new Map(runs.map((run) => [run.name, run]));

export const checkpointsOf = (runs: Runs, run: string) => runs.get(run)?.checkpoints ?? [];

export const findCheckpoint = (runs: Runs, { run, checkpoint }: CheckpointRef) =>
  checkpointsOf(runs, run).find(({ name }) => name === checkpoint);

export const seriesCheckpoints = (runs: Runs, { run, series }: SeriesRef) =>
  checkpointsOf(runs, run).filter((checkpoint) => checkpoint.series === series);

/** The checkpoints of the series that `ref` belongs to. */
export function siblingsOf(runs: Runs, ref: CheckpointRef): CheckpointInfo[] {
  const series = findCheckpoint(runs, ref)?.series;
  return series === undefined ? [] : seriesCheckpoints(runs, { run: ref.run, series });
}

export const seriesNames = (run: RunInfo) => [...new Set(run.checkpoints.map((c) => c.series))];

export const newestRef = (run: RunInfo | undefined): CheckpointRef | null =>
  run ? { run: run.name, checkpoint: run.newest } : null;

/**
 * The checkpoint in the URL, else the newest of its run or of the first run. One that was deleted
 * stays chosen, unless the URL names a series, whose newest checkpoint then takes its place.
 */
export function chosenCheckpoint(
  runs: Runs,
  run: string | null,
  checkpoint: string | null,
  series: string | null = null,
) {
  if (run !== null && checkpoint !== null) {
    const isReplaced = series !== null && !findCheckpoint(runs, { run, checkpoint });
    const others = isReplaced ? seriesCheckpoints(runs, { run, series }) : [];
    const newest = others.findLast(({ problem }) => !problem) ?? others.at(-1);
    return { run, checkpoint: newest?.name ?? checkpoint };
  }
  if (run !== null) return newestRef(runs.get(run));
  const all = [...runs.values()];
  return newestRef(all.find((one) => one.checkpoints.some((c) => !c.problem)) ?? all[0]);
}

export function checkpointLabel({ name, step, epoch }: CheckpointInfo): string {
  if (step !== null) return `step ${step}`;
  return epoch === null ? name : `epoch ${epoch}`;
}

/** Prefixes a label with its run, unless the run is the logdir itself. */
export const inRun = (run: string, what: string) => (run === "." ? what : `${run} · ${what}`);

export const sameCheckpoint = (a: CheckpointRef, b: CheckpointRef) =>
  a.run === b.run && a.checkpoint === b.checkpoint;

/** The versions of all the files that a request with these parameters reads. */
export function versionsFor(runs: Runs, params: object): string {
  const named = params as Record<string, string | undefined>;
  const { lineup = [], checkpoints = [] } = params as Record<string, string[][] | undefined>;
  const recipes = [named.derive, named.derive_b, ...lineup.map(([, , derive]) => derive)];
  // Each is a run and one of its checkpoints, or a run alone for all of them.
  const read = [
    [named.run, named.checkpoint],
    [named.run_b, named.checkpoint_b],
    [named.of_run],
    ...lineup.map(([run]) => [run]),
    ...checkpoints,
    ...recipes.map((derive) => recipeOf(derive).base ?? []),
  ];
  const versionsOf = ([run, checkpoint]: (string | undefined)[]) =>
    (run === undefined ? [] : checkpointsOf(runs, run))
      .filter(({ name }) => checkpoint === undefined || name === checkpoint)
      .map(({ version }) => version);
  return read.map(versionsOf).join(";");
}

/** With these parameters the server refuses a request if the files have since changed. */
export function expectedVersions(runs: Runs, params: object) {
  const named: Partial<CompareRef> = params;
  const versionOf = (run?: string, checkpoint?: string) =>
    run === undefined || checkpoint === undefined
      ? undefined
      : findCheckpoint(runs, { run, checkpoint })?.version;
  return {
    version: versionOf(named.run, named.checkpoint),
    version_b: versionOf(named.run_b, named.checkpoint_b),
  };
}
