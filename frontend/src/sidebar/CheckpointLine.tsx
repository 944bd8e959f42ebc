import type { CheckpointInfo, CheckpointRef } from "../api/types";
import { sameCheckpoint } from "../catalog/runs";
import { useVerdict } from "../catalog/verdicts";
import { Letter } from "../compare/Letter";
import { withA, withAdded } from "../compare/lineup";
import { formatBytes } from "../lib/format";
import { navigate } from "../state/location";
import { Badge, ProblemBadge } from "../ui/Badge";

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
  const ref = { run, checkpoint: checkpoint.name };

  const position = lineup?.findIndex((one) => sameCheckpoint(one, ref)) ?? -1;
  const hasState = checkpoint.problem || failedVerifying;
  return (
    <div class={isChosen ? "checkpoint-line chosen" : "checkpoint-line"}>
      <button
        type="button"
        class="line-button"
        aria-current={isChosen}
        title={`${run}: ${checkpoint.name}`}
        onClick={onChoose}
      >
        <span class="hidden">{run} </span>
        <span class="clip">{label}</span>
        {lineup && position >= 0 && <Letter position={position} count={lineup.length} />}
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
        <span class="pickers">
          {position !== 0 && (
            <button
              type="button"
              aria-label={`Use ${run} ${label} as A`}
              title="Use as A, the baseline"
              onClick={() => navigate(withA(lineup, ref))}
            >
              A
            </button>
          )}
          {position < 0 && (
            <>
              <button
                type="button"
                aria-label={`Use ${run} ${label} as B`}
                title="Use as B"
                tabIndex={-1}
                onClick={onChoose}
              >
                B
              </button>
              <button
                type="button"
                aria-label={`Add ${run} ${label}`}
                title="Add as another column"
                onClick={() => navigate(withAdded(lineup, ref))}
              >
                +
              </button>
            </>
          )}
        </span>
      )}
    </div>
  );
}
