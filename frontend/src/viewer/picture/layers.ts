/** A plane's picture is fetched in tiles, on a fixed grid for each downsampling factor. */
import type { Picture } from "../../api/picture";
import type { Size } from "../../lib/hooks";
import { blockStarts } from "../../lib/numbers";
import type { Region } from "../viewport";

const TILE_BINS = 256;
const LINE_TILE_BINS = 4096;

export interface Tile extends Region {
  pool: Size;
}

export interface Layer extends Tile {
  picture: Picture;
}

export function tilesFor(region: Region, pool: Size, plane: Size): Tile[] {
  const binsAcross = plane.height === 1 ? LINE_TILE_BINS : TILE_BINS;
  const [height, width] = [TILE_BINS * pool.height, binsAcross * pool.width];
  return blockStarts(region.top, Math.min(region.bottom, plane.height), height).flatMap((top) =>
    blockStarts(region.left, Math.min(region.right, plane.width), width).map((left) => ({
      top,
      left,
      bottom: Math.min(top + height, plane.height),
      right: Math.min(left + width, plane.width),
      pool,
    })),
  );
}

export const tileKey = ({ top, left, pool }: Tile) => `${top},${left},${pool.height},${pool.width}`;

/** Calls `visit` with each bin's offset in the picture and its first cell. */
export function forBinsIn(
  { picture, pool, top, left }: Layer,
  region: Region,
  visit: (bin: number, row: number, column: number) => void,
) {
  const firstRow = Math.max(0, Math.floor((region.top - top) / pool.height));
  const lastRow = Math.min(picture.height, Math.ceil((region.bottom - top) / pool.height));
  const firstColumn = Math.max(0, Math.floor((region.left - left) / pool.width));
  const lastColumn = Math.min(picture.width, Math.ceil((region.right - left) / pool.width));
  for (let down = firstRow; down < lastRow; down++) {
    for (let across = firstColumn; across < lastColumn; across++) {
      visit(down * picture.width + across, top + down * pool.height, left + across * pool.width);
    }
  }
}

export const lowOf = ({ low, scale }: Picture, bin: number) => (low[bin] as number) * scale;
export const highOf = ({ high, scale }: Picture, bin: number) => (high[bin] as number) * scale;

/** The value furthest from zero, with its sign; NaN without a finite one. */
export function extremeOf(picture: Picture, bin: number): number {
  const [low, high] = [lowOf(picture, bin), highOf(picture, bin)];
  return -low > high ? low : high;
}

/** The lowest and highest finite value of the bins that meet `region`; null without one. */
export function rangeIn(layers: Layer[], region: Region): [number, number] | null {
  let [low, high] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (const layer of layers) {
    forBinsIn(layer, region, (bin) => {
      if (lowOf(layer.picture, bin) < low) low = lowOf(layer.picture, bin);
      if (highOf(layer.picture, bin) > high) high = highOf(layer.picture, bin);
    });
  }
  return low <= high ? [low, high] : null;
}
