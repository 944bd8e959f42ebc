import { valueTicks } from "../../charts/scales";
import { themeValue } from "../../host/host";
import { formatNumber } from "../../lib/format";
import type { Cell } from "../plane";
import { forBinsIn, highOf, type Layer, lowOf, rangeIn } from "./layers";
import { startLabels } from "./paintAxes";
import { clipped, type Pen, type Projection } from "./projection";

export const VALUE_AXIS_PX = 60;
const MARGIN_PX = 10;
const DOTTED_CELL_PX = 5;

export interface Curve {
  layers: Layer[];
  /** The name of a theme colour. */
  colour: string;
  dashed: boolean;
}

function paintCurve(pen: Pen, projection: Projection, curve: Curve, yOf: (v: number) => number) {
  const { region, cell, x } = projection;
  const finest = curve.layers.at(-1)?.pool.width ?? 1;
  const layers = curve.layers.filter(({ pool }) => pool.width === finest);
  // One bin more on each side carries the line to the edges.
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
  pen.strokeStyle = themeValue(curve.colour);
  pen.fillStyle = themeValue(curve.colour);
  pen.lineWidth = cell.width < 1 ? 0.75 : 1.25;
  pen.lineJoin = "round";
  pen.setLineDash(curve.dashed ? [5, 3] : []);
  pen.stroke(line);
  pen.globalAlpha = finest > 1 && curve.dashed ? 0.6 : 1;
  pen.fill(solid);
}

/** Values along one axis. Pooled bins show as a band from their lowest to their highest. */
export function paintPlot(pen: Pen, projection: Projection, curves: Curve[]) {
  const { region, box } = projection;
  const range = rangeIn(
    curves.flatMap(({ layers }) => layers),
    region,
  );
  if (!range) return;
  const padding = range[0] === range[1] ? Math.abs(range[0]) || 1 : 0;
  const [low, high] = [range[0] - padding, range[1] + padding];
  // Halves, because the span of float64 values may itself overflow.
  const share = (value: number) => (high / 2 - value / 2) / (high / 2 - low / 2);
  const yOf = (value: number) => box.y + MARGIN_PX + share(value) * (box.height - 2 * MARGIN_PX);
  for (const value of valueTicks(low, high, Math.max(2, box.height / 50))) {
    startLabels(pen, "right");
    pen.fillText(formatNumber(value, 6), box.x - 6, yOf(value), box.x - 6);
    pen.fillStyle = themeValue(value === 0 ? "line" : "faint-line");
    pen.fillRect(box.x, Math.round(yOf(value)), box.width, 1);
  }
  for (const curve of curves)
    clipped(pen, projection, () => paintCurve(pen, projection, curve, yOf));
}

export function paintRule(pen: Pen, { box, x }: Projection, at: Cell, lineWidth: number) {
  pen.fillStyle = themeValue("muted");
  pen.fillRect(x(at.column + 0.5) - lineWidth / 2, box.y, lineWidth, box.height);
}
