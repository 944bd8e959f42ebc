import { bisectCenter, bisectRight } from "d3-array";
import type { Scalars } from "../api/types";
import { clamp } from "../lib/numbers";

/**
 * A step's horizontal position on the map, from 0 to 1. Columns are equally wide even if saves are
 * unevenly spaced, so steps are interpolated between the columns' centres.
 */
export function positionOfStep(steps: number[], step: number): number {
  const before = clamp(bisectRight(steps, step) - 1, 0, Math.max(0, steps.length - 2));
  const from = steps[before] ?? 0;
  const gap = (steps[before + 1] ?? 2 * from) - from || 1;
  return (before + 0.5 + (step - from) / gap) / steps.length;
}

/** Finds the nearest step, because TensorBoard keeps only a sample of a scalar's points. */
export function nearestPoint({ steps, values }: Scalars, step: number) {
  const position = bisectCenter(steps, step);
  const [found, value] = [steps[position], values[position]];
  return found === undefined || value === undefined ? null : { step: found, value };
}
