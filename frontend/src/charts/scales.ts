/** Axes that hold for any float64, as a diverged run has no ordinary magnitudes. */
import { max, ticks } from "d3-array";

/** Round values from `low` to `high`; just those two where the span itself is out of range. */
export function valueTicks(low: number, high: number, count: number): number[] {
  const span = high - low;
  return span > 1e-300 && Number.isFinite(span)
    ? ticks(low, high, count)
    : [...new Set([low, high])];
}

export interface Warp {
  to(value: number): number;
  back(warped: number): number;
}

/** Brings values into the range in which uPlot can label an axis. */
export function warpFor(values: (number | null)[], logarithmic = false): Warp {
  if (logarithmic) return { to: Math.log10, back: (power) => 10 ** power };
  const peak = max(values, (value) => Math.abs(value ?? 0)) || 1;
  const unit = peak > 1e12 || peak < 1e-6 ? 10 ** Math.floor(Math.log10(peak)) || peak : 1;
  return { to: (value) => value / unit, back: (warped) => warped * unit };
}
