/** The text and colour of a grid's cells. */

import { extent } from "d3-array";
import { format } from "d3-format";
import { interpolateViridis } from "d3-scale-chromatic";
import type { FigureChoice, Grid, GridCell, Num } from "../api/types";
import { type Scale, scaleBetween, shareOf } from "../charts/scales";
import { viridisStyle } from "../charts/viridis";
import {
  formatCosine,
  formatCount,
  formatDecibels,
  formatInteger,
  formatNumber,
  formatPercent,
} from "../lib/format";
import { finite } from "../lib/numbers";
import type { Tone } from "../ui/Badge";

export type Unit = FigureChoice["unit"];

/** Each mark's long and short text, and the CSS class of the same fault in History's map. */
const MARKS: Record<string, [text: string, short: string, look: string]> = {
  nan: ["NaN or Inf", "NaN", "nan"],
  unreadable: ["unreadable", "?", "unreadable"],
  shape: ["new shape", "shape", "shape"],
  only_a: ["only in A", "A", "absent"],
  only_b: ["only in B", "B", "absent"],
};

/** The colours span at least this ratio, so that noise does not look like a pattern. */
const LEAST_RATIO = 1.5;
const LOGARITHMIC_RATIO = 20;

export function formatFigure(value: Num | null, unit: Unit): string {
  if (unit === "share") return formatPercent(value);
  if (unit === "cosine") return formatCosine(value);
  if (unit === "decibels") return formatDecibels(magnitude(Number(value ?? Number.NaN), unit));
  return (unit === "count" || unit === "size") && value !== null
    ? formatCount(Number(value))
    : formatNumber(value, 3);
}

/** As few characters as tell a cell from its neighbours. A share is in per cent. */
function formatShort(value: number, unit: Unit): string {
  if (unit === "count" || unit === "size") return format(".2~s")(value).replace("G", "B");
  if (unit === "cosine") return formatCosine(value).replace("0.", ".");
  if (unit === "decibels") return format(".1f")(value);
  const shown = unit === "share" ? value * 100 : value;
  return shown >= 1 && shown < 9.95 ? shown.toFixed(1) : formatNumber(shown, 2);
}

/** What stands before a figure that is not exact. */
export const signOf = ({ bound }: GridCell) => (bound ? { about: "~", over: ">" }[bound] : "");

export const faultsOf = ({ marks, count }: GridCell) =>
  Object.entries(marks ?? {}).map(([mark, marked]) => {
    const [text = mark, short = mark, look = ""] = MARKS[mark] ?? [];
    const share = marked === count ? "" : `${formatInteger(marked)} of ${formatInteger(count)} `;
    const tone: Tone = mark === "nan" || mark === "unreadable" ? "error" : "warning";
    return { text, short, look, tone, counted: `${share}${text}` };
  });

export function describeCell(cell: GridCell, unit: Unit): string {
  const faults = faultsOf(cell).map(({ counted }) => counted);
  const hasValue = cell.value !== null || faults.length === 0;
  return [
    ...(hasValue ? [`${cell.bound ?? ""} ${formatFigure(cell.value, unit)}`.trim()] : []),
    ...faults,
  ].join(", ");
}

/** Some figures fall as the change grows. Each has a function to the change, and its inverse. */
const FALLING: { [U in Unit]?: Record<"toChange" | "toFigure", (value: number) => number> } = {
  cosine: { toChange: (cosine) => 1 - cosine, toFigure: (change) => 1 - change },
  decibels: { toChange: (dB) => 10 ** (-dB / 20), toFigure: (change) => -20 * Math.log10(change) },
};

/** What is coloured and ranked, so that yellow always means more change. */
export const magnitude = (value: number, unit: Unit) => FALLING[unit]?.toChange(value) ?? value;

export const figureOf = (change: number, unit: Unit) => FALLING[unit]?.toFigure(change) ?? change;

/** One scale of magnitudes for all the grids, so that an encoder can be read against its decoder. */
export function scaleFor(grids: Grid[], unit: Unit): Scale | null {
  const values = grids
    .flatMap(({ rows }) => rows.flatMap(({ cells }) => cells))
    .map((cell) => (cell && !cell.marks ? finite(cell.value) : null))
    .map((value) => (value === null ? 0 : magnitude(value, unit)));
  const [least, most] = extent(values.filter((value) => value > 0));
  if (least === undefined) return null;
  const widening = Math.sqrt(Math.max(1, LEAST_RATIO / (most / least)));
  return scaleBetween(least / widening, most * widening, LOGARITHMIC_RATIO);
}

/** The darkest part of viridis is left out, as it would draw the eye to the smallest values. */
const inViridis = (share: number) => 0.22 + 0.78 * share;

/** Sizes are the first thing that the tab shows and are no cause for alarm, so they get one hue. */
export const colourOf = (share: number, unit: Unit) =>
  unit === "size"
    ? `color-mix(in srgb, var(--bars) ${Math.round(10 + 38 * share)}%, var(--background))`
    : interpolateViridis(inViridis(share));

/** A cell with a fault shows the fault and no figure, however few of its variables have it. */
export function lookOf(cell: GridCell, unit: Unit, scale: Scale | null) {
  const [fault] = faultsOf(cell);
  if (fault) return { kind: fault.look, text: fault.short };
  if (cell.value === null) return { kind: "blank", text: "" };
  const value = Number(cell.value);
  if (magnitude(value, unit) === 0)
    return { kind: "zero", text: String(value).replace("Infinity", "∞") };
  const share = scale ? shareOf(scale, magnitude(value, unit)) : 1;
  const style =
    unit === "size"
      ? { background: colourOf(share, unit), color: "var(--text)" }
      : viridisStyle(inViridis(share));
  return { kind: "value", text: `${signOf(cell)}${formatShort(value, unit)}`, style };
}
