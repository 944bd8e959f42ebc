/** Axis scales that work for any float64, since a diverged run reaches extreme magnitudes. */
import { max, ticks } from "d3-array";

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
