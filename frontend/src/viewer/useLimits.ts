import { useRef } from "preact/hooks";
import { useAnswers } from "../api/queries";
import type { TensorRef } from "../api/types";
import { useSettings } from "../state/location";
import type { Change } from "../state/settings";
import { colourLimit } from "./colours";
import type { Scene } from "./scene";
import { onSide, type Side } from "./sides";

/**
 * A and B share a colour scale, so that they can be compared by eye; Δ has its own. `pinLimits` is
 * the change of settings that keeps these limits when the step changes.
 */
export function useLimits(tensor: TensorRef, sides: Side[]) {
  const { scale, delta_scale } = useSettings("scale", "delta_scale");
  const summaries = useAnswers(
    "summary",
    sides.map((side) => onSide(tensor, side)),
  );
  const fitted = (wanted: (side: Side) => boolean, fixed: number, before: number | null) => {
    const answers = summaries.filter((_, position) => wanted(sides[position] as Side));
    if (answers.length === 0) return null;
    if (fixed > 0) return fixed;
    if (answers.some(({ result, done }) => !result && !done)) return before;
    return Math.max(...answers.map(({ result }) => (result ? colourLimit(result.summary) : 0)));
  };
  const found = useRef<Scene["limits"]>({ values: null, delta: null });
  const values = fitted((side) => side !== "delta", scale, found.current.values);
  const delta = fitted((side) => side === "delta", delta_scale, found.current.delta);
  found.current = { values, delta };

  // Values that are all zero or NaN get an arbitrary limit, which is not saved in the URL.
  const drawable = (limit: number | null) => (limit === 0 ? 1 : limit);
  const limits: Scene["limits"] = { values: drawable(values), delta: drawable(delta) };
  const pinLimits: Change = { scale: values ?? scale, delta_scale: delta ?? delta_scale };
  return { limits, pinLimits };
}
