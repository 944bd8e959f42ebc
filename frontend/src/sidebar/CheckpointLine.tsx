import type { CheckpointInfo, CheckpointRef } from "../api/types";
import { useVerdict } from "../catalog/verdicts";
import { formatBytes } from "../lib/format";
import { Badge, ProblemBadge } from "../ui/Badge";
import { Name } from "../ui/Name";
import { Pickers } from "./Pickers";

interface Props {
  run: string;
  checkpoint: CheckpointInfo;
  label: string;
  isChosen: boolean;
  onChoose(): void;
  /** What is being compared; null in the other views. */
  lineup: CheckpointRef[] | null;
}

export function CheckpointLine({ run, checkpoint, label, isChosen, onChoose, lineup }: Props) {
  const hasNonFinite = useVerdict("non_finite", run, checkpoint);
  const failedVerifying = useVerdict("damaged", run, checkpoint);
  const hasState = checkpoint.problem || failedVerifying;
  return (
    <div class={isChosen ? "checkpoint-line chosen" : "checkpoint-line"}>
      <button type="button" class="line-button" aria-current={isChosen} onClick={onChoose}>
        <span class="hidden">{run} </span>
        <Name text={label} title={`${run}: ${checkpoint.name}`} />
        {checkpoint.problem && <ProblemBadge problem={checkpoint.problem} />}
        {!checkpoint.problem && failedVerifying && <Badge tone="error">damaged</Badge>}
        {hasNonFinite && (
          <Badge tone="error" title="Holds NaN or Inf">
            NaN
          </Badge>
        )}
        {!lineup && !hasState && <span class="bytes">{formatBytes(checkpoint.bytes)}</span>}
      </button>
      {lineup && (
        <Pickers
          of={{ run, checkpoint: checkpoint.name }}
          {...{ label, lineup }}
          onPickB={onChoose}
        />
      )}
    </div>
  );
}
