/** Which save stands for each run. A pick rewrites the lineup, so a link keeps its checkpoints. */
import { rollups, sort } from "d3-array";
import type { CheckpointRef, SweepRow } from "../api/types";
import { type Runs, siblingsOf } from "../catalog/runs";

interface SavePick {
  label: string;
  lineup: CheckpointRef[];
}

const MOST_STEPS = 200;

export function picksFor(runs: Runs, rows: SweepRow[]): SavePick[] {
  const firsts = rows.filter((row, at) => rows.findIndex(({ run }) => run === row.run) === at);
  if (firsts.length < rows.length) return [];
  const saves = rows.map((row) => siblingsOf(runs, row).filter(({ problem }) => !problem));
  const pick = (label: string, choose: (position: number) => string | null | undefined) => ({
    label,
    lineup: rows.map(({ run, checkpoint }, at) => ({ run, checkpoint: choose(at) ?? checkpoint })),
  });
  // A run without a save at that step gives its last before it, or else its first.
  const atStep = (step: number) =>
    pick(`Step ${step}`, (at) => {
      const own = saves[at] ?? [];
      return (own.findLast((save) => save.step !== null && save.step <= step) ?? own[0])?.name;
    });
  const shared = rollups(
    saves.flat(),
    ({ length }) => length,
    ({ step }) => step,
  ).flatMap(([step, count]) => (step !== null && count > 1 ? [step] : []));
  return [
    pick("Newest", (at) => saves[at]?.at(-1)?.name),
    ...(rows.some(({ best }) => best) ? [pick("Best", (at) => rows[at]?.best)] : []),
    ...sort(shared, (step) => -step)
      .slice(0, MOST_STEPS)
      .map(atStep),
  ];
}
