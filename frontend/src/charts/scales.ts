/** Axis scales that work for any float64, since a diverged run reaches extreme magnitudes. */
import { extent, max, ticks } from "d3-array";
import { clamp } from "../lib/numbers";

export interface Scale {
  low: number;
  high: number;
  logarithmic: boolean;
}

/** A value's place on a scale, from 0 to 1. */
export function shareOf({ low, high, logarithmic }: Scale, value: number): number {
  // Values are halved first, because the difference of two float64 values can overflow.
  const warp = logarithmic ? Math.log : (one: number) => one / 2;
  return clamp((warp(value) - warp(low)) / (warp(high) - warp(low)) || 0, 0, 1);
}

/** The scale from `low` to `high`. It is logarithmic if they are more than `ratio` times apart. */
export const scaleBetween = (low: number, high: number, ratio: number): Scale => ({
  low,
  high,
  logarithmic: low > 0 && high / low > ratio,
});

/** Whether a linear axis would press some of these lines against its floor. */
export function needsLogAxis(lines: { y: (number | null)[] }[]): boolean {
  const [low = 0, high = 0] = extent(lines.flatMap(({ y }) => y.filter((one) => one !== null)));
  return scaleBetween(low, high, 1000).logarithmic;
}

/** Round tick values from `low` to `high`, or only those two if their difference overflows. */
export function valueTicks(low: number, high: number, count: number): number[] {
  const span = high - low;
  return span > 1e-300 && Number.isFinite(span)
    ? ticks(low, high, count)
    : [...new Set([low, high])];
}

export interface AxisTransform {
  to(value: number): number;
  back(warped: number): number;
}

/** Brings values into the range in which uPlot can label an axis. */
export function axisTransformFor(values: (number | null)[], logarithmic = false): AxisTransform {
  if (logarithmic) return { to: Math.log10, back: (power) => 10 ** power };
  const peak = max(values, (value) => Math.abs(value ?? 0)) || 1;
  const unit = peak > 1e12 || peak < 1e-6 ? 10 ** Math.floor(Math.log10(peak)) || peak : 1;
  return { to: (value) => value / unit, back: (warped) => warped * unit };
}
