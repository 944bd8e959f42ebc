import { type Size, useStable } from "../../lib/hooks";
import { type Cell, indexOfCell } from "../plane";
import type { Scene } from "../scene";
import * as viewport from "../viewport";
import type { Gestures } from "./Surface";
import { usePointing } from "./usePointing";

const ZOOM_KEYS: Record<string, number> = { "+": 2, "=": 2, "-": 0.5 };

/** The visible region, which is stored in the URL, and the gestures that move it. */
export function useViewport(scene: Scene, room: Size) {
  const { plane, window, marked, amend } = scene;
  const unplaced = marked ? viewport.closeUp(marked, room, plane) : viewport.whole(plane);
  const region = useStable(window ? viewport.readRegion(window, plane) : unplaced);

  const show = (next: viewport.Region) => amend({ window: viewport.writeRegion(next) });
  const mark = (cell: Cell) =>
    amend({
      cell: indexOfCell(plane, cell),
      window: viewport.writeRegion(viewport.reveal(region, cell, plane)),
    });
  const { pointed, point, click } = usePointing(scene, mark);
  const zoom = (factor: number, anchor: Cell) =>
    show(viewport.zoom(region, factor, anchor, room, plane));

  const press = (key: string) => {
    const target = viewport.cellAfterKey(key, marked, region, plane);
    const factor = ZOOM_KEYS[key];
    const middle = {
      row: (region.top + region.bottom) / 2,
      column: (region.left + region.right) / 2,
    };
    if (target) mark(target);
    else if (factor)
      zoom(factor, marked ? { row: marked.row + 0.5, column: marked.column + 0.5 } : middle);
    else if (key === "0") show(viewport.whole(plane));
    else return false;
    point(null);
    return true;
  };

  const gestures: Gestures = {
    zoom,
    click,
    press,
    pan: (by) => show(viewport.pan(region, by, plane)),
    point,
  };
  return { region, pointed: useStable(pointed), gestures };
}
