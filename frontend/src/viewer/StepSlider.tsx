import type { CheckpointRef } from "../api/types";
import { useRuns } from "../catalog/context";
import { checkpointLabel, siblingsOf } from "../catalog/runs";
import { Slider } from "../ui/Slider";

interface Props {
  label: string;
  at: CheckpointRef;
  onChange(to: CheckpointRef): void;
}

export function StepSlider({ label, at, onChange }: Props) {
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
      onChange={(to) => onChange({ run: at.run, checkpoint: steps[to]?.name ?? at.checkpoint })}
    />
  );
}
