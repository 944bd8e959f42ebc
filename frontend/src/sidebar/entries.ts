import { groups, sort } from "d3-array";
import type { CheckpointInfo, CheckpointRef, RunInfo, Scalars } from "../api/types";
import { checkpointLabel } from "../catalog/runs";

const NEWEST_SHOWN = 4;
/** Folding fewer checkpoints than this would save no space. */
const MIN_HIDDEN = 3;

export type Entry = { key: string; run: RunInfo } & (
  | { kind: "run" }
  | { kind: "scalar"; scalars: Scalars }
  | { kind: "series"; series: string }
  | { kind: "checkpoint"; checkpoint: CheckpointInfo; label: string }
  | { kind: "gone"; name: string }
  | { kind: "fold"; group: string; hidden: number }
);

/** The name that a line shows. */
export function textOf(entry: Entry): string {
  if (entry.kind === "checkpoint") return entry.label;
  if (entry.kind === "series") return entry.series;
  return entry.kind === "gone" ? entry.name : entry.run.name;
}

/**
 * The sidebar's lines: newest first, with older checkpoints folded away unless their group is
 * `unfolded`. Those in `chosen` are always there, even if they have been deleted, and so is the
 * best save.
 */
export function listEntries(
  runs: RunInfo[],
  chosen: CheckpointRef[],
  unfolded: ReadonlySet<string>,
  scalarsByRun: ReadonlyMap<string, Scalars> = new Map(),
) {
  return runs.flatMap((run): Entry[] => {
    const keyOf = (...parts: string[]) => JSON.stringify([run.name, ...parts]);
    const wanted = new Set(
      chosen.filter((ref) => ref.run === run.name).map((ref) => ref.checkpoint),
    );
    const entries: Entry[] = [{ kind: "run", key: keyOf(), run }];
    const scalars = scalarsByRun.get(run.name);
    if (scalars?.chosen) entries.push({ kind: "scalar", key: keyOf("scalar"), run, scalars });
    for (const name of wanted) {
      if (run.checkpoints.some((checkpoint) => checkpoint.name === name)) continue;
      entries.push({ kind: "gone", key: keyOf("checkpoint", name), run, name });
    }
    // With several series, single files come first, by name. Other series get a heading.
    const bySeries = sort(
      groups(run.checkpoints, ({ series }) => series),
      ([, { length }]) => length > 1,
    );
    for (const [series, oldestFirst] of bySeries) {
      const group = keyOf("series", series);
      const all = oldestFirst.toReversed();
      const isLone = bySeries.length > 1 && all.length === 1;
      if (bySeries.length > 1 && !isLone) {
        entries.push({ kind: "series", key: group, run, series });
      }
      const folds = all.length >= NEWEST_SHOWN + MIN_HIDDEN;
      const shown = all.filter(
        ({ name }, age) =>
          !folds ||
          unfolded.has(group) ||
          age < NEWEST_SHOWN ||
          wanted.has(name) ||
          name === scalars?.best,
      );
      for (const checkpoint of shown) {
        entries.push({
          kind: "checkpoint",
          label: isLone ? checkpoint.name : checkpointLabel(checkpoint),
          key: keyOf("checkpoint", checkpoint.name),
          run,
          checkpoint,
        });
      }
      const hidden = all.length - shown.length;
      if (folds) entries.push({ kind: "fold", key: keyOf("fold", series), run, group, hidden });
    }
    return entries;
  });
}
