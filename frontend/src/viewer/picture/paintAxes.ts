import { ticks } from "d3-array";
import { themeValue } from "../../host/host";
import { countsOf, indexAt, type Plane } from "../plane";
import type { Ctx, Projection } from "./projection";

export const DIGIT_PX = 6.4;
export const TOP_AXIS_PX = 18;
const ROW_LABEL_SPACING_PX = 36;

/** The width that the longest index of these axes needs. */
export function labelWidth({ ranges }: Plane, axes: number[]): number {
  const range = ranges[axes[0] ?? -1];
  const largest = range ? Math.max(range.start, indexAt(range, range.count - 1)) : 0;
  return Math.ceil(String(largest).length * DIGIT_PX);
}

/** Tick labels for the outer axis between two offsets of the plane, with their positions. */
function labels(plane: Plane, axes: number[], from: number, to: number, most: number) {
  const range = plane.ranges[axes[0] ?? -1];
  if (!range) return [];
  const tile = countsOf(plane.ranges, axes)[1] ?? 1;
  const [first, last] = [from / tile - 0.5, to / tile - 0.5];
  return ticks(first, last, Math.max(1, Math.min(most, last - first)))
    .filter((position) => Number.isInteger(position) && position >= 0 && position < range.count)
    .map((position) => ({ offset: (position + 0.5) * tile, text: `${indexAt(range, position)}` }));
}

export function startLabels(ctx: Ctx, align: CanvasTextAlign) {
  ctx.font = `11px ${themeValue("font")}`;
  ctx.fillStyle = themeValue("muted");
  ctx.textBaseline = "middle";
  ctx.textAlign = align;
}

export function paintColumnAxis(ctx: Ctx, { region, box, x }: Projection, plane: Plane) {
  startLabels(ctx, "center");
  const most = box.width / (labelWidth(plane, plane.columns) * 1.5 + 24);
  for (const { offset, text } of labels(plane, plane.columns, region.left, region.right, most)) {
    const half = ctx.measureText(text).width / 2;
    const centre = Math.max(half, Math.min(x(offset), box.x + box.width - half));
    ctx.fillText(text, centre, box.y - 10);
    ctx.fillRect(Math.floor(x(offset)), box.y - 3, 1, 3);
  }
}

export function paintRowAxis(ctx: Ctx, { region, box, y }: Projection, plane: Plane) {
  startLabels(ctx, "right");
  const most = box.height / ROW_LABEL_SPACING_PX;
  for (const { offset, text } of labels(plane, plane.rows, region.top, region.bottom, most)) {
    ctx.fillText(text, box.x - 6, Math.min(y(offset) + 1, box.y + box.height - 5));
    ctx.fillRect(box.x - 3, Math.floor(y(offset)), 3, 1);
  }
}
