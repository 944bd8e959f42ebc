import type { FigureChoice, Grid } from "../api/types";
import { PALETTE_SIZE, paletteColour } from "../catalog/colours";
import { LineChart } from "../charts/LineChart";
import { needsLogAxis } from "../charts/scales";
import { finite } from "../lib/numbers";
import { magnitude } from "./cells";

const LEAST_LAYERS = 3;

interface Props {
  grid: Grid;
  figure: FigureChoice;
  /** Whether the caption names the layers, as there are several charts. */
  isNamed: boolean;
}

/** Each component by depth. Of many components it shows those with the highest figure. */
export function DepthChart({ grid, figure, isNamed }: Props) {
  const { columns, family } = grid;
  const factor = figure.unit === "share" ? 100 : 1;
  const isNumbered = columns.every(({ label }) => /^\d+$/.test(label));
  const all = grid.rows
    .map(({ component, cells, total }) => {
      const points = columns.flatMap(({ label }, position) => {
        const cell = cells[position];
        const value = cell?.marks ? null : finite(cell?.value);
        const y = value === null ? null : value * factor;
        return cell ? { x: isNumbered ? Number(label) : position, y } : [];
      });
      const rank = magnitude(Number(total.value), figure.unit);
      return { label: component, rank, x: points.map(({ x }) => x), y: points.map(({ y }) => y) };
    })
    .filter(({ y }) => y.filter((value) => value !== null).length >= LEAST_LAYERS);
  // Lines that are all flat, as sizes mostly are, would add nothing to the grid.
  if (all.every(({ y }) => new Set(y).size === 1)) return null;
  const leading = [...all].sort((a, b) => b.rank - a.rank).slice(0, PALETTE_SIZE);
  const lines = all
    .filter((line) => leading.includes(line))
    .map(({ label, x, y }, position) => ({ label, x, y, colour: paletteColour(position) }));
  const logarithmic = needsLogAxis(lines);
  return (
    <figure class="depth-chart">
      <figcaption class="muted">
        {figure.title}
        {isNamed && ` of ${family}`} by depth{factor === 100 && ", in per cent"}
        {figure.unit === "decibels" && ", in dB"}
        {logarithmic && " (log)"}
        {lines.length < all.length && `; the leading ${lines.length} of ${all.length} components`}
      </figcaption>
      <LineChart
        label={`${figure.title} of ${family} by depth`}
        xLabel={isNumbered ? "layer" : "depth"}
        wholeX
        {...{ lines, logarithmic }}
      />
    </figure>
  );
}
