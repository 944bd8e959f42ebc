import { max, min } from "d3-array";

export type Extent = [low: number, high: number];

/** A save whose range is this many times that of the save before may have exploded. */
const JUMP = 4;
/** The shared axis is at most this many times as wide as the usual range. */
const WIDEST = 10;

// The ends are halved first, because the difference of two float64 values can overflow.
const widthOf = ([low, high]: Extent) => high / 2 - low / 2;

const union = (extents: Extent[]): Extent => [
  min(extents, ([low]) => low) ?? 0,
  max(extents, ([, high]) => high) ?? 1,
];

/**
 * The axis that the saves share. It leaves out a save that would squeeze the earlier ones into a
 * line, judged by the median range of the saves before the first jump.
 */
export function sharedAxis(extents: Extent[]): Extent {
  const spread = extents.filter((extent) => widthOf(extent) > 0);
  const jump = spread.findIndex(
    (extent, at) => widthOf(extent) > JUMP * widthOf(spread[at - 1] ?? extent),
  );
  const early = spread
    .slice(0, jump < 0 ? undefined : jump)
    .sort((a, b) => widthOf(a) - widthOf(b));
  const usual = early[Math.floor((early.length - 1) / 2)];
  if (!usual) return union(extents);
  return union(
    extents.filter((extent) => widthOf(union([extent, usual])) <= WIDEST * widthOf(usual)),
  );
}
