/** The visible region of a plane, in cells, and the functions that pan and zoom it. */

import type { Size } from "../lib/hooks";
import { ARROWS } from "../lib/keys";
import { clamp } from "../lib/numbers";
import type { Cell } from "./plane";

/** Edges may fall within a cell. */
export interface Region {
  top: number;
  left: number;
  bottom: number;
  right: number;
}

const LARGEST_CELL_PX = 96;
const CLOSE_UP_CELL_PX = 22;

export const spanOf = ({ top, left, bottom, right }: Region): Size => ({
  height: bottom - top,
  width: right - left,
});

export const whole = ({ height, width }: Size): Region => ({
  top: 0,
  left: 0,
  bottom: height,
  right: width,
});

export const regionOfCell = ({ row, column }: Cell): Region => ({
  top: row,
  left: column,
  bottom: row + 1,
  right: column + 1,
});

/** The region of that size, as near to `top` and `left` as the plane allows. */
export function place(top: number, left: number, span: Size, plane: Size): Region {
  const height = clamp(span.height, 1, plane.height);
  const width = clamp(span.width, 1, plane.width);
  const row = clamp(top, 0, plane.height - height);
  const column = clamp(left, 0, plane.width - width);
  return { top: row, left: column, bottom: row + height, right: column + width };
}

/** Parses the URL's `window` setting. */
export function readRegion(edges: number[], plane: Size): Region {
  const [top = 0, left = 0, bottom = 0, right = 0] = edges;
  return place(top, left, spanOf({ top, left, bottom, right }), plane);
}

export const writeRegion = ({ top, left, bottom, right }: Region) => [top, left, bottom, right];

export const transposeRegion = ({ top, left, bottom, right }: Region): Region => ({
  top: left,
  left: top,
  bottom: right,
  right: bottom,
});

export const pan = (region: Region, by: Cell, plane: Size) =>
  place(region.top + by.row, region.left + by.column, spanOf(region), plane);

const cellPixels = (span: Size, room: Size) =>
  Math.min(room.height / span.height, room.width / span.width);

const spanAt = (pixels: number, room: Size, plane: Size): Size => ({
  height: clamp(room.height / pixels, 1, plane.height),
  width: clamp(room.width / pixels, 1, plane.width),
});

/**
 * Zooms about `anchor`. The denser direction is zoomed first, until cells are square, so that a
 * very tall matrix keeps all its columns visible for as long as possible.
 */
export function zoom(region: Region, factor: number, anchor: Cell, room: Size, plane: Size) {
  const before = spanOf(region);
  const after = spanAt(Math.min(cellPixels(before, room) * factor, LARGEST_CELL_PX), room, plane);
  const top = anchor.row - ((anchor.row - region.top) * after.height) / before.height;
  const left = anchor.column - ((anchor.column - region.left) * after.width) / before.width;
  return place(top, left, after, plane);
}

const centred = ({ row, column }: Cell, span: Size, plane: Size) =>
  place(row + 0.5 - span.height / 2, column + 0.5 - span.width / 2, span, plane);

export const closeUp = (cell: Cell, room: Size, plane: Size) =>
  centred(cell, spanAt(CLOSE_UP_CELL_PX, room, plane), plane);

/** Pans by the least amount that makes `cell` visible. */
export function reveal(region: Region, { row, column }: Cell, plane: Size): Region {
  const span = spanOf(region);
  const top = clamp(region.top, row + 1 - span.height, row);
  return place(top, clamp(region.left, column + 1 - span.width, column), span, plane);
}

/**
 * The region for a grid that has room for `span`. The URL's window may come from a larger screen,
 * so a marked cell that lies in that window is kept in sight.
 */
export function gridRegion(edges: number[] | null, marked: Cell | null, span: Size, plane: Size) {
  if (!edges && marked) return centred(marked, span, plane);
  const [top = 0, left = 0, bottom = 0, right = 0] = edges ?? [];
  const region = place(top, left, span, plane);
  const holds = (from: number, to: number, index: number) => from <= index && index + 1 <= to;
  const wasInSight = marked && holds(top, bottom, marked.row) && holds(left, right, marked.column);
  return wasInSight ? reveal(region, marked, plane) : region;
}

/** The picture's size. It fills `room`, unless that would distort a small number of cells. */
export function frameOf(region: Region, room: Size, tiled: boolean): Size {
  const span = spanOf(region);
  const largest = tiled ? clamp(cellPixels(span, room), 8, LARGEST_CELL_PX) : LARGEST_CELL_PX;
  return {
    height: Math.min(room.height, Math.round(span.height * largest)),
    width: Math.min(room.width, Math.round(span.width * largest)),
  };
}

/** Cells per bin in each direction. Powers of two let nearby zoom levels share pictures. */
export function poolOf(region: Region, frame: Size, leastBinPixels = 2): Size {
  const span = spanOf(region);
  const pool = (cells: number, pixels: number) =>
    2 ** Math.max(0, Math.ceil(Math.log2((cells * leastBinPixels) / Math.max(pixels, 1))));
  return { height: pool(span.height, frame.height), width: pool(span.width, frame.width) };
}

const POINTS_PER_PIXEL = 6;

/** A plot is downsampled late, because bins of two or four points make the line look broken. */
export const poolOfPlot = (region: Region, frame: Size): Size =>
  spanOf(region).width <= frame.width * POINTS_PER_PIXEL
    ? { height: 1, width: 1 }
    : poolOf(region, frame, 1);

/** The marked cell after a key press; null for other keys. The first arrow marks a corner. */
export function cellAfterKey(key: string, from: Cell | null, region: Region, plane: Size) {
  const page = Math.floor(spanOf(region).height);
  const isLine = plane.height === 1;
  const far = { row: plane.height, column: isLine ? plane.width : 0 };
  const moves: Record<string, Cell> = {
    ...ARROWS,
    PageUp: { row: -page, column: 0 },
    PageDown: { row: page, column: 0 },
    Home: { row: -far.row, column: -far.column },
    End: far,
  };
  const move = moves[key];
  if (!move) return null;
  const start = from ?? { row: Math.ceil(region.top), column: Math.ceil(region.left) };
  if (!from && key in ARROWS) return start;
  return {
    row: clamp(start.row + move.row, 0, plane.height - 1),
    column: clamp(start.column + move.column, 0, plane.width - 1),
  };
}
