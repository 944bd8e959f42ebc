/** Finds the bins that get a mark: those with NaN or Inf, and the largest outliers. */
import { least } from "d3-array";
import { clamp } from "../../lib/numbers";
import type { Side } from "../sides";
import type { Region } from "../viewport";
import { extremeOf, forBinsIn, type Layer } from "./layers";
import type { Projection } from "./projection";

export const MARK_PX = 13;
export const OUTLIER_LIMITS = 3;
export const MAX_RINGS = 50;
/** Above this many, NaN and Inf marks are too crowded to be drawn one by one. */
const FEW_MARKS = 40;

interface Point {
  x: number;
  y: number;
}

/** A mark on the canvas. It stands for the `target` element among the cells of `bin`. */
export interface Mark extends Point {
  side: Side;
  bin: Region;
  target: "non_finite" | "extreme";
  /** The kinds of non-finite values under the mark. */
  flags: number;
}

export type SideLayers = { side: Side; layers: Layer[] };

const binAt = ({ pool, bottom, right }: Layer, top: number, left: number): Region => ({
  top,
  left,
  bottom: Math.min(top + pool.height, bottom),
  right: Math.min(left + pool.width, right),
});

/** The centre of a bin, moved inwards so that a mark there is not cut off. */
function centreOf({ top, left, bottom, right }: Region, { box, x, y }: Projection): Point {
  const half = MARK_PX / 2;
  return {
    x: clamp(x((left + right) / 2), box.x + half, box.x + box.width - half),
    y: clamp(y((top + bottom) / 2), box.y + half, box.y + box.height - half),
  };
}

/** Marks have a fixed size, so neighbouring bins share one. Crowded marks are put on a grid. */
export function nonFiniteMarks(projection: Projection, content: SideLayers[]) {
  const { region, cell } = projection;
  const slots = new Map<number, Mark>();
  const slotOf = (pixels: number) => Math.floor(pixels / MARK_PX);
  for (const { side, layers } of content) {
    for (const layer of layers) {
      forBinsIn(layer, region, (offset, row, column) => {
        const flags = layer.picture.flags[offset];
        if (!flags) return;
        const bin = binAt(layer, row, column);
        const centre = centreOf(bin, projection);
        const key = slotOf(centre.y) * 4096 + slotOf(centre.x);
        const shared = slots.get(key);
        if (shared) shared.flags |= flags;
        else slots.set(key, { ...centre, side, bin, target: "non_finite", flags });
      });
    }
  }
  const isCrowded = slots.size > FEW_MARKS && Math.min(cell.width, cell.height) < MARK_PX;
  const snap = (pixels: number) => (slotOf(pixels) + 0.5) * MARK_PX;
  const marks = [...slots.values()].map((mark) =>
    isCrowded ? { ...mark, x: snap(mark.x), y: snap(mark.y) } : mark,
  );
  return { marks, isCrowded };
}

/**
 * The bins far beyond the colour limit, largest first. One more than `MAX_RINGS` is kept, so that
 * the caller can tell that there are more.
 */
export function outliersIn(layers: Layer[], region: Region, limit: number): Region[] {
  const largest: { bin: Region; size: number }[] = [];
  // Coarser layers only fill gaps while tiles load, and would give an outlier a second ring.
  const finest = layers.at(-1)?.pool;
  for (const layer of layers.filter(
    ({ pool }) => pool.height === finest?.height && pool.width === finest.width,
  )) {
    forBinsIn(layer, region, (offset, row, column) => {
      const size = Math.abs(extremeOf(layer.picture, offset));
      if (!(size > (largest[MAX_RINGS]?.size ?? OUTLIER_LIMITS * limit))) return;
      const rank = largest.findLastIndex((other) => other.size >= size) + 1;
      largest.splice(rank, 0, { bin: binAt(layer, row, column), size });
      largest.splice(MAX_RINGS + 1);
    });
  }
  return largest.map(({ bin }) => bin);
}

export const outlierRings = (projection: Projection, { side, layers }: SideLayers, limit: number) =>
  outliersIn(layers, projection.region, limit)
    .slice(0, MAX_RINGS)
    .map((bin): Mark => ({ ...centreOf(bin, projection), side, bin, target: "extreme", flags: 0 }));

export function markUnder(marks: Mark[], { x, y }: Point): Mark | undefined {
  const distance = (mark: Mark) => Math.max(Math.abs(mark.x - x), Math.abs(mark.y - y));
  return least(
    marks.filter((mark) => distance(mark) <= MARK_PX / 2 + 1),
    distance,
  );
}
