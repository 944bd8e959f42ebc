import type { CheckpointRef } from "../api/types";
import { sameCheckpoint } from "../catalog/runs";
import { Letter } from "../compare/Letter";
import { withA, withAdded } from "../compare/lineup";
import { currentSettings, navigate } from "../state/location";

interface Props {
  of: CheckpointRef;
  label: string;
  lineup: CheckpointRef[];
  onPickB(): void;
}

/** The A, B and + buttons of a line. A compared checkpoint shows its letter instead. */
export function Pickers({ of, label, lineup, onPickB }: Props) {
  const position = lineup.findIndex((one) => sameCheckpoint(one, of));
  const letter = <Letter position={position} count={lineup.length} />;
  return (
    <span class="pickers">
      {position === 0 ? (
        letter
      ) : (
        <button
          type="button"
          aria-label={`Use ${of.run} ${label} as A`}
          title="Use as A, the baseline"
          onClick={() => navigate(withA(lineup, of, currentSettings()))}
        >
          A
        </button>
      )}
      {position > 0 && letter}
      {position < 0 && (
        <>
          <button
            type="button"
            aria-label={`Use ${of.run} ${label} as B`}
            title="Use as B"
            tabIndex={-1}
            onClick={onPickB}
          >
            B
          </button>
          <button
            type="button"
            aria-label={`Add ${of.run} ${label}`}
            title="Add as another column"
            onClick={() => navigate(withAdded(lineup, of))}
          >
            +
          </button>
        </>
      )}
    </span>
  );
}
