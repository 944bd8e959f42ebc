import { valueTicks } from "../../charts/scales";
import { themeValue } from "../../host/host";
import { formatNumber } from "../../lib/format";
import type { Cell } from "../plane";
import { forBinsIn, highOf, type Layer, lowOf, rangeIn } from "./layers";
import { startLabels } from "./paintAxes";
import { type Ctx, clipped, type Projection } from "./projection";

export const VALUE_AXIS_PX = 60;
const MARGIN_PX = 10;
const DOTTED_CELL_PX = 5;

export interface Curve {
  layers: Layer[];
  /** The name of a theme colour. */
  colour: string;
  dashed: boolean;
}

function paintCurve(ctx: Ctx, projection: Projection, curve: Curve, yOf: (v: number) => number) {
  const { region, cell, x } = projection;
  const finest = curve.layers.at(-1)?.pool.width ?? 1;
  const layers = curve.layers.filter(({ pool }) => pool.width === finest);
  // One extra bin on each side extends the line to the edges.
  const reach = { ...region, left: region.left - finest, right: region.right + finest };
  const [line, solid] = [new Path2D(), new Path2D()];
  let joinsAt = Number.NaN;
  for (const layer of layers.toSorted((a, b) => a.left - b.left)) {
    forBinsIn(layer, reach, (bin, _, column) => {
      const [low, high] = [yOf(lowOf(layer.picture, bin)), yOf(highOf(layer.picture, bin))];
      if (Number.isNaN(low)) return;
      if (finest > 1) {
        solid.rect(x(column), high - 0.75, finest * cell.width, low - high + 1.5);
        return;
      }
      const middle = x(column + 0.5);
      if (column === joinsAt) line.lineTo(middle, high);
      else line.moveTo(middle, high);
      joinsAt = column + 1;
      const radius = cell.width < DOTTED_CELL_PX ? 0.75 : 2.5;
      solid.moveTo(middle, high);
      solid.arc(middle, high, radius, 0, 2 * Math.PI);
    });
  }
  ctx.strokeStyle = themeValue(curve.colour);
  ctx.fillStyle = themeValue(curve.colour);
  ctx.lineWidth = cell.width < 1 ? 0.75 : 1.25;
  ctx.lineJoin = "round";
  ctx.setLineDash(curve.dashed ? [5, 3] : []);
  ctx.stroke(line);
  ctx.globalAlpha = finest > 1 && curve.dashed ? 0.6 : 1;
  ctx.fill(solid);
}

/** Values along one axis. Pooled bins show as a band from their lowest to their highest. */
export function paintPlot(ctx: Ctx, projection: Projection, curves: Curve[]) {
  const { region, box } = projection;
  const range = rangeIn(
    curves.flatMap(({ layers }) => layers),
    region,
  );
  if (!range) return;
  const padding = range[0] === range[1] ? Math.abs(range[0]) || 1 : 0;
  const [low, high] = [range[0] - padding, range[1] + padding];
  // The ends are halved first, because the difference of two float64 values can overflow.
  const share = (value: number) => (high / 2 - value / 2) / (high / 2 - low / 2);
  const yOf = (value: number) => box.y + MARGIN_PX + share(value) * (box.height - 2 * MARGIN_PX);
  for (const value of valueTicks(low, high, Math.max(2, box.height / 50))) {
    startLabels(ctx, "right");
    ctx.fillText(formatNumber(value, 6), box.x - 6, yOf(value), box.x - 6);
    ctx.fillStyle = themeValue(value === 0 ? "line" : "faint-line");
    ctx.fillRect(box.x, Math.round(yOf(value)), box.width, 1);
  }
  for (const curve of curves)
    clipped(ctx, projection, () => paintCurve(ctx, projection, curve, yOf));
}

export function paintRule(ctx: Ctx, { box, x }: Projection, at: Cell, lineWidth: number) {
  ctx.fillStyle = themeValue("muted");
  ctx.fillRect(x(at.column + 0.5) - lineWidth / 2, box.y, lineWidth, box.height);
}
