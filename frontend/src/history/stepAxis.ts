import { bisectRight } from "d3-array";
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
