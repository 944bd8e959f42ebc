import type { Size } from "../../lib/hooks";
import type { Cell } from "../plane";
import { type Region, spanOf } from "../viewport";

/** Where a region of the plane lies on a canvas, in CSS pixels. */
export interface Projection {
  region: Region;
  /** The picture's box; the axes lie above it and to its left. */
  box: Size & { x: number; y: number };
  cell: Size;
  x(column: number): number;
  y(row: number): number;
  /** The result is not rounded to a whole cell. */
  at(point: { x: number; y: number }): Cell;
}

export function project(region: Region, box: Projection["box"]): Projection {
  const span = spanOf(region);
  const cell = { width: box.width / span.width, height: box.height / span.height };
  return {
    region,
    box,
    cell,
    x: (column) => box.x + (column - region.left) * cell.width,
    y: (row) => box.y + (row - region.top) * cell.height,
    at: ({ x, y }) => ({
      row: region.top + (y - box.y) / cell.height,
      column: region.left + (x - box.x) / cell.width,
    }),
  };
}

export type Ctx = CanvasRenderingContext2D;

export function clipped(ctx: Ctx, { box }: Projection, draw: () => void) {
  ctx.save();
  ctx.beginPath();
  ctx.rect(box.x, box.y, box.width, box.height);
  ctx.clip();
  draw();
  ctx.restore();
}
