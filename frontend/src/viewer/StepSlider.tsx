import type { CheckpointRef } from "../api/types";
import { useRuns } from "../catalog/context";
import { checkpointLabel, siblingsOf } from "../catalog/runs";
import type { Change } from "../state/settings";
import { Slider } from "../ui/Slider";

export interface Stepping {
  label: string;
  at: CheckpointRef;
  moveTo(ref: CheckpointRef): Change;
}

export function StepSlider({ label, at, moveTo }: Stepping) {
  // Unreadable checkpoints are skipped, because opening one would remove the slider mid-drag.
  const steps = siblingsOf(useRuns(), at).filter(
    ({ name, problem }) => !problem || name === at.checkpoint,
  );
  const position = steps.findIndex(({ name }) => name === at.checkpoint);
  const current = steps[position];
  if (!current || steps.length < 2) return null;
  return (
    <Slider
      label={label}
      count={steps.length}
      position={position}
      valueText={checkpointLabel(current).replace(/^step /, "")}
      changeAt={(to) => moveTo({ run: at.run, checkpoint: steps[to]?.name ?? at.checkpoint })}
    />
  );
}
