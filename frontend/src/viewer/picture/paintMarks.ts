import { MINUS_INF_FLAG, NAN_FLAG, PLUS_INF_FLAG } from "../../api/picture";
import { themeValue } from "../../host/host";
import { clamp } from "../../lib/numbers";
import type { Cell } from "../plane";
import type { Region } from "../viewport";
import { extremeOf, forBinsIn, type Layer } from "./layers";
import type { Ctx, Projection } from "./projection";

const MARK_PX = 13;
/** Above this many, marks are too crowded to be drawn one by one. */
const FEW_MARKS = 40;
export const OUTLIER_LIMITS = 3;

/** Shapes within a square from -4 to 4, drawn alike on the canvas and in the legend. */
export const MARKS = [
  { flag: NAN_FLAG, label: "NaN", path: "M-3-3L3 3M3-3L-3 3" },
  { flag: PLUS_INF_FLAG, label: "+Inf", path: "M-3.5 2L0-2.5L3.5 2" },
  { flag: MINUS_INF_FLAG, label: "−Inf", path: "M-3.5-2L0 2.5L3.5-2" },
];

/** Draws NaN and Inf marks. They have a fixed size, so neighbouring bins share one. */
export function paintMarks(ctx: Ctx, projection: Projection, layers: Layer[]) {
  const { region, box, x, y } = projection;
  const half = MARK_PX / 2;
  const spots = new Map<number, { x: number; y: number; flags: number }>();
  for (const layer of layers) {
    forBinsIn(layer, region, (bin, row, column) => {
      const flags = layer.picture.flags[bin];
      if (!flags) return;
      const middle = {
        x: x((column + Math.min(column + layer.pool.width, layer.right)) / 2),
        y: y((row + Math.min(row + layer.pool.height, layer.bottom)) / 2),
      };
      const across = clamp(middle.x, box.x + half, box.x + box.width - half);
      const down = clamp(middle.y, box.y + half, box.y + box.height - half);
      const key = Math.floor(down / MARK_PX) * 4096 + Math.floor(across / MARK_PX);
      const spot = spots.get(key);
      if (spot) spot.flags |= flags;
      else spots.set(key, { x: across, y: down, flags });
    });
  }
  const [squares, shapes] = [new Path2D(), new Path2D()];
  const paths = MARKS.map(({ flag, path }) => ({ flag, path: new Path2D(path) }));
  const isCrowded =
    spots.size > FEW_MARKS && Math.min(projection.cell.width, projection.cell.height) < MARK_PX;
  const snap = (pixels: number) => (Math.floor(pixels / MARK_PX) + 0.5) * MARK_PX;
  for (const found of spots.values()) {
    const spot = isCrowded ? { ...found, x: snap(found.x), y: snap(found.y) } : found;
    // Crowded marks are not drawn, because they would hide the finite values between them.
    if (!isCrowded) squares.rect(spot.x - half, spot.y - half, MARK_PX, MARK_PX);
    const mark = paths.find(({ flag }) => spot.flags & flag);
    if (mark) shapes.addPath(mark.path, { e: spot.x, f: spot.y });
  }
  ctx.fillStyle = themeValue("non-finite");
  ctx.fill(squares);
  ctx.strokeStyle = themeValue("non-finite");
  ctx.lineWidth = 4.5;
  ctx.lineCap = "round";
  ctx.stroke(shapes);
  ctx.strokeStyle = themeValue("on-non-finite");
  ctx.lineWidth = 1.5;
  ctx.stroke(shapes);
}

/** The centres of downsampled bins far beyond the colour limit, unless there are many. */
export function outliersIn(layers: Layer[], region: Region, limit: number): Cell[] {
  const found: Cell[] = [];
  for (const layer of layers.filter(({ pool }) => pool.height * pool.width > 1)) {
    forBinsIn(layer, region, (bin, row, column) => {
      if (
        found.length <= FEW_MARKS &&
        Math.abs(extremeOf(layer.picture, bin)) > OUTLIER_LIMITS * limit
      ) {
        found.push({ row: row + layer.pool.height / 2, column: column + layer.pool.width / 2 });
      }
    });
  }
  return found.length > FEW_MARKS ? [] : found;
}

/** A saturated bin of two pixels is easily missed, so it gets a ring. */
export function paintOutliers(
  ctx: Ctx,
  { region, box, x, y }: Projection,
  layers: Layer[],
  limit: number,
) {
  const radius = MARK_PX / 2;
  ctx.strokeStyle = themeValue("text");
  ctx.lineWidth = 1.5;
  for (const { row, column } of outliersIn(layers, region, limit)) {
    ctx.beginPath();
    const across = clamp(x(column), box.x + radius, box.x + box.width - radius);
    const down = clamp(y(row), box.y + radius, box.y + box.height - radius);
    ctx.arc(across, down, radius, 0, 2 * Math.PI);
    ctx.stroke();
  }
}

/** An outline that shows on any colour. */
export function paintOutline(ctx: Ctx, { x, y, cell }: Projection, at: Cell, lineWidth: number) {
  const [width, height] = [Math.max(cell.width, 8), Math.max(cell.height, 8)];
  const left = x(at.column + 0.5) - width / 2;
  const top = y(at.row + 0.5) - height / 2;
  for (const [colour, extra] of [["background", 2] as const, ["text", 0] as const]) {
    ctx.strokeStyle = themeValue(colour);
    ctx.lineWidth = lineWidth + extra;
    ctx.strokeRect(left, top, width, height);
  }
}
