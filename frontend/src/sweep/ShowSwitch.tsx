import type { CheckpointRef } from "../api/types";
import { navigate } from "../state/location";
import { Segmented } from "../ui/Segmented";

/** Whole models can be shown from this many checkpoints on, and are from this many runs on. */
export const MANY = 3;

interface Props {
  lineup: CheckpointRef[];
  value: "models" | "variables";
}

export function ShowSwitch({ lineup, value }: Props) {
  if (lineup.length < MANY) return null;
  return (
    <Segmented
      label="Compare"
      choices={{ models: "Whole models", variables: "By variable" }}
      value={value}
      onChange={(show) => navigate({ show })}
    />
  );
}
