import { useRef, useState } from "preact/hooks";
import { fetchResult } from "../../api/queries";
import { useRuns } from "../../catalog/context";
import type { Cell } from "../plane";
import { blockOf, type Scene } from "../scene";
import type { Mark } from "./marks";

/**
 * The cell under the pointer. A mark covers many cells, so the server is asked which of them it
 * stands for. `onClick` gets the cell that was clicked, once it is known.
 */
export function usePointing(scene: Scene, onClick: (cell: Cell) => void) {
  const runs = useRuns();
  const [pointed, setPointed] = useState<Cell | null>(null);
  const latest = useRef({ pointedAt: null as Cell | Mark | null, scene, onClick });
  Object.assign(latest.current, { scene, onClick });

  /** Null if the request fails, or if the viewer has gone on to other values meanwhile. */
  const locate = async ({ side, bin, target }: Mark) => {
    const request = { ...blockOf(scene, side, bin), target };
    const found = await fetchResult("locate", request, runs).catch(() => null);
    const [row, column] = found?.index ?? [];
    const isCurrent = JSON.stringify(scene.view) === JSON.stringify(latest.current.scene.view);
    if (row === undefined || column === undefined || !isCurrent) return null;
    return { row: bin.top + row, column: bin.left + column };
  };
  const point = async (at: Cell | Mark | null) => {
    if (at === latest.current.pointedAt) return;
    latest.current.pointedAt = at;
    if (!at || "row" in at) return setPointed(at);
    setPointed(null);
    const cell = await locate(at);
    if (at === latest.current.pointedAt) setPointed(cell);
  };
  const click = async (at: Cell | Mark) => {
    const cell = "row" in at ? at : await locate(at);
    if (cell) latest.current.onClick(cell);
  };
  const { height, width } = scene.plane;
  const isInPlane = pointed && pointed.row < height && pointed.column < width;
  return { pointed: isInPlane ? pointed : null, point, click };
}
