/** How a selection of any rank is laid out in two dimensions. */

import type { AxisRange, Layout } from "../api/types";
import { clamp, product } from "../lib/numbers";
import type { Settings } from "../state/settings";

/** Axes of the tensor along each direction, outer first. Two axes make tiles. */
export interface PlaneAxes {
  rows: number[];
  columns: number[];
}

export interface Plane extends PlaneAxes {
  /** The selection, narrowed to one index on every axis outside the plane. */
  ranges: AxisRange[];
  height: number;
  width: number;
}

export interface Cell {
  row: number;
  column: number;
}

const LARGEST_KERNEL = 32;

export const freeAxes = ({ axes }: Layout) =>
  axes.flatMap(({ fixed }, axis) => (fixed ? [] : axis));

export const keptShape = (ranges: AxisRange[]) =>
  ranges.flatMap(({ fixed, count }) => (fixed ? [] : count));

export const indexAt = ({ start, step }: AxisRange, position: number) => start + step * position;

/** Null if the range does not hold `index`. */
export function positionOf({ start, step, count }: AxisRange, index: number): number | null {
  const position = (index - start) / step + 0;
  return Number.isInteger(position) && position >= 0 && position < count ? position : null;
}

/** Lays out a convolution kernel over 1×1 as a tile per filter: inputs down, outputs across. */
export function tileAxes(layout: Layout, name: string): PlaneAxes | null {
  const free = freeAxes(layout);
  if (free.length !== 4) return null;
  const [first, second, third, fourth] = free as [number, number, number, number];
  const extent = (...axes: number[]) => Math.max(...axes.map((axis) => layout.shape[axis] ?? 0));
  // TensorFlow stores [h, w, in, out] and says "kernel"; PyTorch [out, in, h, w] and "weight".
  const isSpatialFirst =
    /kernel/.test(name) ||
    (!/weight$/.test(name) && extent(first, second) <= extent(third, fourth));
  if ((isSpatialFirst ? extent(first, second) : extent(third, fourth)) === 1) return null;
  return isSpatialFirst
    ? { rows: [third, first], columns: [fourth, second] }
    : { rows: [second, third], columns: [first, fourth] };
}

/** The last two axes that have more than one index. */
export function matrixAxes(layout: Layout): PlaneAxes {
  const free = freeAxes(layout);
  const long = free.filter((axis) => (layout.axes[axis]?.count ?? 0) > 1);
  const shown = (long.length >= 2 ? long : [...new Set([...free.slice(-2), ...long])])
    .slice(-2)
    .sort((a, b) => a - b);
  return { rows: shown.slice(0, 1), columns: shown.slice(1) };
}

/** The requested axes if they fit this layout, else the default axes. */
export function chooseAxes(layout: Layout, name: string, asked: Partial<PlaneAxes>): PlaneAxes {
  const { rows = [], columns = [] } = asked;
  const free = freeAxes(layout);
  const all = [...rows, ...columns];
  const fits =
    [rows, columns].every(({ length }) => length === 1 || length === 2) &&
    new Set(all).size === all.length &&
    all.every((axis) => free.includes(axis));
  if (fits) return { rows, columns };
  const tiles = tileAxes(layout, name);
  const isKernel = [tiles?.rows[1], tiles?.columns[1]].every(
    (axis) => axis !== undefined && (layout.shape[axis] ?? 0) <= LARGEST_KERNEL,
  );
  return tiles && isKernel ? tiles : matrixAxes(layout);
}

export const countsOf = (ranges: AxisRange[], axes: number[]) =>
  axes.map((axis) => ranges[axis]?.count ?? 1);

/** `at` holds the index wanted on each axis outside the plane. */
export function makePlane(layout: Layout, axes: PlaneAxes, at: number[] | null): Plane {
  const ranges = layout.axes.map((range, axis) => {
    if (axes.rows.includes(axis) || axes.columns.includes(axis)) return range;
    const position = Math.round(((at?.[axis] ?? range.start) - range.start) / range.step);
    const start = indexAt(range, clamp(position, 0, range.count - 1));
    return { start, step: 1, count: 1, fixed: true };
  });
  return {
    ...axes,
    ranges,
    height: product(countsOf(ranges, axes.rows)),
    width: product(countsOf(ranges, axes.columns)),
  };
}

/** The plane that the settings ask for. Without `at`, the sliders follow the marked cell. */
export function planeFor(
  layout: Layout,
  name: string,
  settings: Pick<Settings, "down" | "across" | "at" | "cell">,
): Plane {
  const { down, across, at, cell } = settings;
  const axes = chooseAxes(layout, name, { rows: down ?? [], columns: across ?? [] });
  return makePlane(layout, axes, at ?? cell);
}

/** The axes on which the plane shows only one of several selected indices. */
export const sliderAxes = ({ axes }: Layout, { ranges }: Plane) =>
  axes.flatMap(({ count }, axis) => (count > 1 && ranges[axis]?.fixed ? axis : []));

/** The selection, narrowed to where the sliders stand. */
export function sliceOnShow(layout: Layout, plane: Plane): Layout {
  const sliders = sliderAxes(layout, plane);
  const axes = layout.axes.map(
    (range, axis) => (sliders.includes(axis) && plane.ranges[axis]) || range,
  );
  return { ...layout, axes, selected_shape: keptShape(axes) };
}

export const transposePlane = (plane: Plane): Plane => ({
  ranges: plane.ranges,
  rows: plane.columns,
  columns: plane.rows,
  height: plane.width,
  width: plane.height,
});

/** Converts a cell of the plane to an index of the tensor. */
export function indexOfCell({ rows, columns, ranges }: Plane, cell: Cell): number[] {
  const positions = new Map<number, number>();
  const unravel = (axes: number[], offset: number) => {
    let rest = offset;
    for (const axis of axes.toReversed()) {
      const count = ranges[axis]?.count ?? 1;
      positions.set(axis, rest % count);
      rest = Math.floor(rest / count);
    }
  };
  unravel(rows, cell.row);
  unravel(columns, cell.column);
  return ranges.map((range, axis) => indexAt(range, positions.get(axis) ?? 0));
}

/** Null if the plane does not hold that element. */
export function cellOfIndex({ rows, columns, ranges }: Plane, index: number[]): Cell | null {
  if (index.length !== ranges.length) return null;
  const positions = ranges.map((range, axis) => positionOf(range, index[axis] ?? 0));
  if (positions.includes(null)) return null;
  const ravel = (axes: number[]) =>
    axes.reduce((offset, axis) => offset * (ranges[axis]?.count ?? 1) + (positions[axis] ?? 0), 0);
  return { row: ravel(rows), column: ravel(columns) };
}

/** The ranges as NumPy spells them, without brackets. */
export function selectionText(ranges: AxisRange[], shape: number[]): string {
  const parts = ranges.map((range, axis) => {
    const { start, step, count, fixed } = range;
    if (fixed) return String(start);
    if (count === 0) return "0:0";
    if (start === 0 && step === 1 && count === shape[axis]) return ":";
    const stop = indexAt(range, count - 1) + Math.sign(step);
    return `${start}:${stop < 0 ? "" : stop}${step === 1 ? "" : `:${step}`}`;
  });
  return parts.every((part) => part === ":") ? "..." : parts.join(", ");
}
