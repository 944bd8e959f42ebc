import type { CheckpointInfo, CheckpointRef, Scalars } from "../api/types";
import { useFault } from "../catalog/faults";
import { describeValue } from "../catalog/scalars";
import { formatBytes, formatNumber } from "../lib/format";
import { Badge, ProblemBadge } from "../ui/Badge";
import { Name } from "../ui/Name";
import { Pickers } from "./Pickers";

interface Props {
  run: string;
  checkpoint: CheckpointInfo;
  label: string;
  scalars: Scalars | undefined;
  sharedEnd: number | undefined;
  isChosen: boolean;
  onChoose(): void;
  /** What is being compared; null in the other views. */
  lineup: CheckpointRef[] | null;
}

export function CheckpointLine(props: Props) {
  const { run, checkpoint, label, scalars, isChosen, onChoose, lineup } = props;
  const logged = scalars?.saves.find((save) => save.checkpoint === checkpoint.name);
  const hasNonFinite = useFault("non_finite", run, checkpoint);
  const failedVerifying = useFault("damaged", run, checkpoint);
  const isFaulty = checkpoint.problem || failedVerifying || hasNonFinite;
  const isBest = !isFaulty && scalars?.best === checkpoint.name;
  return (
    <div class={isChosen ? "checkpoint-line chosen" : "checkpoint-line"}>
      <button type="button" class="line-button" aria-current={isChosen} onClick={onChoose}>
        <span class="hidden">{run} </span>
        <Name
          text={label}
          sharedEnd={props.sharedEnd}
          title={`${run}: ${checkpoint.name}, ${formatBytes(checkpoint.bytes)}`}
        />
        {checkpoint.problem && <ProblemBadge problem={checkpoint.problem} />}
        {!checkpoint.problem && failedVerifying && <Badge tone="error">damaged</Badge>}
        {hasNonFinite && (
          <Badge tone="error" title="Holds NaN or Inf">
            NaN
          </Badge>
        )}
        {/* Beside the pickers there is no room for the word, and the value is marked instead. */}
        {isBest && (lineup ? <span class="hidden">best</span> : <Badge tone="good">best</Badge>)}
        {scalars && logged && !(isFaulty && lineup) && (
          <span
            class={`value${logged.exact ? "" : " earlier"}${isBest && lineup ? " badge good" : ""}`}
            title={`${isBest ? "The best: " : ""}${describeValue(scalars, logged)}`}
          >
            {formatNumber(logged.value, 3)}
          </span>
        )}
        {!lineup && !isFaulty && !scalars?.saves.length && (
          <span class="bytes">{formatBytes(checkpoint.bytes)}</span>
        )}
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
