import type { Size } from "../../lib/hooks";
import type { Plane } from "../plane";
import type { Side } from "../sides";
import { labelWidth, TOP_AXIS_PX } from "./paintAxes";
import { VALUE_AXIS_PX } from "./paintPlot";

export const PANEL_GAP_PX = 10;
const TITLE_PX = 16;

export interface PanelLayout {
  /** The sides that each panel draws. */
  panels: Side[][];
  stacked: boolean;
  /** The width of the axis on the left, which panels side by side share. */
  gutter: number;
  /** What each panel's picture may take. */
  room: Size;
}

export function layOutPanels(
  plane: Plane,
  sides: Side[],
  size: Size,
  titled: boolean,
): PanelLayout {
  const isPlot = plane.rows.length === 0;
  const panels = isPlot
    ? [sides.filter((side) => side !== "delta"), sides.filter((side) => side === "delta")].filter(
        (panel) => panel.length > 0,
      )
    : sides.map((side) => [side]);
  const stacked = isPlot || plane.width / plane.height > size.width / size.height;
  const gutter = isPlot ? VALUE_AXIS_PX : labelWidth(plane, plane.rows) + 8;
  const share = (pixels: number, count: number) => (pixels - (count - 1) * PANEL_GAP_PX) / count;
  const width = share(size.width - gutter, stacked ? 1 : panels.length);
  const height =
    share(size.height, stacked ? panels.length : 1) - TOP_AXIS_PX - (titled ? TITLE_PX : 0);
  const atLeastSome = (pixels: number) => Math.max(16, Math.floor(pixels));
  return {
    panels,
    stacked,
    gutter,
    room: { width: atLeastSome(width), height: atLeastSome(height) },
  };
}
