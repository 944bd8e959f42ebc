import type { ListedVariable, TensorRef } from "../api/types";

/** A variable that is not part of a pair is side "a". */
export type Side = "a" | "b" | "delta";

export const SIDE_LABELS: Record<Side, string> = { a: "A", b: "B", delta: "Δ" };

export const isPair = (tensor: TensorRef) => tensor.run_b !== undefined;

export const onSide = <T extends TensorRef>(tensor: T, side: Side): T =>
  isPair(tensor) ? { ...tensor, side } : tensor;

export const isNumeric = (dtype: string) => dtype !== "string" && dtype !== "variant";

export const isMatrix = ({ dtype, shape }: ListedVariable) =>
  isNumeric(dtype) && shape.length > 1 && !shape.includes(0);
