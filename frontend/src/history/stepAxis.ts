import { bisectCenter, bisectRight } from "d3-array";
import type { Scalars } from "../api/types";
import { clamp } from "../lib/numbers";

/**
 * Where a step lies across the map, from 0 to 1 within it. Columns are equally wide however
 * unevenly they were saved, so steps run linearly from the middle of one to that of the next.
 */
export function placeOfStep(steps: number[], step: number): number {
  const before = clamp(bisectRight(steps, step) - 1, 0, Math.max(0, steps.length - 2));
  const from = steps[before] ?? 0;
  const gap = (steps[before + 1] ?? 2 * from) - from || 1;
  return (before + 0.5 + (step - from) / gap) / steps.length;
}

/** TensorBoard keeps a sample of a scalar, so the very step may be missing. */
export function nearestPoint({ steps, values }: Scalars, step: number) {
  const position = bisectCenter(steps, step);
  const [found, value] = [steps[position], values[position]];
  return found === undefined || value === undefined ? null : { step: found, value };
}
