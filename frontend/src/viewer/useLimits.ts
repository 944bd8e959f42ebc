import { useRef } from "preact/hooks";
import { useAnswers } from "../api/queries";
import type { TensorRef } from "../api/types";
import { useSettings } from "../state/location";
import { colourLimit } from "./colours";
import type { Scene } from "./scene";
import { onSide, type Side } from "./sides";

/** A and B share a colour scale, so that they can be compared by eye; Δ has its own. */
export function useLimits(tensor: TensorRef, sides: Side[]): Scene["limits"] {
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
    // Where the values are all zero, or partly unreadable, any scale will do.
    return (
      Math.max(...answers.map(({ result }) => (result ? colourLimit(result.summary) : 0))) || 1
    );
  };
  const limits = useRef<Scene["limits"]>({ values: null, delta: null });
  limits.current = {
    values: fitted((side) => side !== "delta", scale, limits.current.values),
    delta: fitted((side) => side === "delta", delta_scale, limits.current.delta),
  };
  return limits.current;
}
