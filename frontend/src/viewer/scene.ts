import type { TensorRef, ViewRef, WindowRef } from "../api/types";
import type { Change, Settings } from "../state/settings";
import type { Cell, Plane } from "./plane";
import { onSide, type Side } from "./sides";
import type { Region } from "./viewport";

/** The input that the heat map, the plot and the grid share. */
export interface Scene {
  /** Its `select` selects exactly the plane. */
  view: ViewRef;
  plane: Plane;
  dtype: string;
  sides: Side[];
  /** Colour limits for single cells; null until known. */
  limits: { values: number | null; delta: number | null };
  window: Settings["window"];
  marked: Cell | null;
  amend(change: Change): void;
}

export const viewOf = (
  tensor: TensorRef,
  typed: Pick<Settings, "select" | "view_as">,
): ViewRef => ({
  ...tensor,
  select: typed.select || undefined,
  view_as: typed.view_as || undefined,
});

export const limitOf = (limits: Scene["limits"], side: Side) =>
  side === "delta" ? limits.delta : limits.values;

/** The request for a block of the plane on one side. */
export const blockOf = ({ view, plane }: Scene, side: Side, block: Region): WindowRef => ({
  ...onSide(view, side),
  rows: plane.rows,
  columns: plane.columns,
  top: block.top,
  left: block.left,
  bottom: Math.min(block.bottom, plane.height),
  right: Math.min(block.right, plane.width),
});
