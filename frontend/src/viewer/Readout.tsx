import { formatIndex } from "../lib/format";
import { useThrottled } from "../lib/hooks";
import { type Cell, indexOfCell } from "./plane";
import type { Scene } from "./scene";
import { isPair, SIDE_LABELS } from "./sides";
import { useCells } from "./useCells";
import { regionOfCell } from "./viewport";

const FETCH_EVERY_MS = 60;

interface Props {
  scene: Scene;
  cell: Cell | null;
  /** Shown while no cell is hovered or marked. */
  hint: string;
}

/** The exact value of one cell, on each side. */
export function Readout({ scene, cell, hint }: Props) {
  const fetched = useThrottled(cell, FETCH_EVERY_MS);
  const { valueAt } = useCells(scene, fetched && regionOfCell(fetched));
  if (!cell) return <output class="readout muted">{hint}</output>;
  const values = scene.sides.map((side) => {
    const value = valueAt(side, cell) ?? "…";
    return isPair(scene.view) ? `${SIDE_LABELS[side]} = ${value}` : `= ${value}`;
  });
  const text = `${formatIndex(indexOfCell(scene.plane, cell))} ${values.join("\u2003")}`;
  return (
    <output class="readout" aria-label="Value" title={text}>
      {text}
    </output>
  );
}
