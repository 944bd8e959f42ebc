import type { CheckpointInfo, CheckpointRef, Scalars } from "../api/types";
import { describeValue } from "../catalog/scalars";
import { useVerdict } from "../catalog/verdicts";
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
  const hasNonFinite = useVerdict("non_finite", run, checkpoint);
  const failedVerifying = useVerdict("damaged", run, checkpoint);
  const hasState = checkpoint.problem || failedVerifying;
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
        {scalars?.best === checkpoint.name && <Badge tone="good">best</Badge>}
        {scalars && logged && (
          <span
            class={logged.exact ? "value" : "value earlier"}
            title={describeValue(scalars, logged)}
          >
            {formatNumber(logged.value, 3)}
          </span>
        )}
        {!lineup && !hasState && !scalars?.saves.length && (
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
