import type { Num } from "../api/types";

export const clamp = (value: number, low: number, high: number) =>
  Math.max(low, Math.min(high, value));

export const product = (values: readonly number[]) => values.reduce((a, b) => a * b, 1);

/** Null for NaN, Inf and missing values, which a chart cannot plot. */
export function finite(value: Num | null | undefined): number | null {
  return value != null && Number.isFinite(Number(value)) ? Number(value) : null;
}

/** The starts of the blocks of `size`, counted from zero, that cover `from` to `to`. */
export function blockStarts(from: number, to: number, size: number): number[] {
  const first = Math.floor(from / size);
  return Array.from({ length: Math.ceil(to / size) - first }, (_, i) => (first + i) * size);
}
