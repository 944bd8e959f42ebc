import type { CheckpointRef } from "../api/types";
import { useSettings } from "../state/location";
import { Notice } from "../ui/Notice";
import { isNumeric } from "../viewer/sides";
import { VariablePanel } from "../viewer/VariablePanel";
import { letterOf, lineUp } from "./lineup";
import { OverlaidHistograms } from "./OverlaidHistograms";
import { PairPanel } from "./PairPanel";
import type { Line } from "./pairs";
import { pairTensor } from "./request";
import { WhyUnpaired } from "./WhyUnpaired";

interface Props {
  line: Line;
  /** The checkpoints that `line` describes, and the requested ones, which may still be loading. */
  lineup: CheckpointRef[];
  wanted: CheckpointRef[];
  column: number;
}

/** The chosen line in the active column: as a pair if it has a difference, else one side alone. */
export function LineDetail({ line, lineup, wanted, column }: Props) {
  const settings = useSettings("side");
  const [a, b] = [lineup[0], lineup[column + 1]];
  const row = line.rows[column];
  const side = row?.b && (!row.a || settings.side === "b") ? "b" : "a";
  const variable = row?.[side];
  if (!a || !b || !row || !variable) {
    return (
      <Notice title={`Neither A nor ${letterOf(column + 1, lineup.length)} has ${line.name}`} />
    );
  }

  const identity = { ...lineUp(wanted), variable: line.name, named_in: line.namedIn };
  const steppingOf = (position: number) => ({
    label: `step of ${letterOf(position, lineup.length)}`,
    at: wanted[position] ?? b,
    moveTo: (ref: CheckpointRef) => lineUp(wanted.with(position, ref)),
  });
  const histograms = lineup.length > 2 && isNumeric(variable.dtype) && (
    <OverlaidHistograms {...{ lineup, line, column }} />
  );

  const tensor = pairTensor(a, b, row);
  const hasDifference =
    row.size !== null || (row.status !== "shape" && row.status !== "unreadable");
  if (tensor && row.a && hasDifference && !row.a.problem && !row.b?.problem) {
    const shown = { ...row.a, name: row.name, shape: (row.view_a ?? row.a).shape };
    return (
      <PairPanel {...{ tensor, row, identity }} variable={shown} stepping={steppingOf(column + 1)}>
        {histograms}
      </PairPanel>
    );
  }
  return (
    <VariablePanel
      key={side}
      tensor={{ ...(side === "a" ? a : b), variable: variable.name }}
      {...{ variable, identity }}
      stepping={steppingOf(side === "a" ? 0 : column + 1)}
    >
      <WhyUnpaired {...{ row, side, identity }} />
      {histograms}
    </VariablePanel>
  );
}
