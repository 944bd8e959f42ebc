/** Where the labels of a scatter plot go. */
import { least } from "d3-array";
import type { Size } from "../lib/hooks";

export type Spot = [x: number, y: number];

export interface Label extends Size {
  row: number;
  text: string;
  at: Spot;
  left: number;
  top: number;
}

const MAX_LABELS = 12;
const HEIGHT_PX = 13;
const CHAR_PX = 6.5;
const RADIUS_PX = 4;
const OFFSET_PX = 6;

const covers = ({ left, top, width, height }: Label, [x, y]: Spot) =>
  x > left - RADIUS_PX &&
  x < left + width + RADIUS_PX &&
  y > top - RADIUS_PX &&
  y < top + height + RADIUS_PX;

const meet = (a: Label, b: Label) =>
  a.left < b.left + b.width + 4 &&
  b.left < a.left + a.width + 4 &&
  a.top < b.top + b.height &&
  b.top < a.top + a.height;

/**
 * Labels the first `candidates` that have room, each on the side that hides the fewest `dots`.
 * No label leaves the frame, or touches another label or another labelled point.
 */
export function placeLabels(
  candidates: { row: number; at: Spot; text?: string }[],
  dots: Spot[],
  frame: Size,
) {
  const placed: Label[] = [];
  for (const { row, at, text = String(row) } of candidates) {
    if (placed.length === MAX_LABELS) break;
    if (placed.some((other) => covers(other, at))) continue;
    const [x, y] = at;
    const [width, height] = [text.length * CHAR_PX, HEIGHT_PX];
    const free = [
      { left: x + OFFSET_PX, top: y - height / 2 },
      { left: x - OFFSET_PX - width, top: y - height / 2 },
      { left: x - width / 2, top: y - OFFSET_PX - height },
      { left: x - width / 2, top: y + OFFSET_PX },
    ]
      .map((corner) => ({ ...corner, row, text, at, width, height }))
      .filter(({ left }) => left >= 0 && left + width <= frame.width)
      .filter(({ top }) => top >= 0 && top + height <= frame.height)
      .filter((label) => placed.every((other) => !meet(label, other) && !covers(label, other.at)));
    const best = least(free, (label: Label) => dots.filter((dot) => covers(label, dot)).length);
    if (best) placed.push(best);
  }
  return placed;
}
