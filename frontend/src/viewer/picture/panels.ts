import { greatest, range } from "d3-array";
import type { Size } from "../../lib/hooks";
import { countsOf, type Plane } from "../plane";
import type { Side } from "../sides";
import { type Region, spanOf } from "../viewport";
import { labelWidth, TOP_AXIS_PX } from "./paintAxes";
import { VALUE_AXIS_PX } from "./paintPlot";

export const PANEL_GAP_PX = 10;
const TITLE_PX = 16;
const MAX_BANDS = 8;

interface PanelLayout {
  /** The sides that each panel draws. */
  panels: Side[][];
  stacked: boolean;
  /** A wide, short picture, such as a first convolution's tiles, wraps into at most this many. */
  bands: number;
  /** The width of the axis on the left, which panels side by side share. */
  gutter: number;
  /** The space available to a panel's picture if its bands were laid end to end. */
  room: Size;
}

export function layOutPanels(
  plane: Plane,
  sides: Side[],
  size: Size,
  titled: boolean,
): PanelLayout {
  const isPlot = plane.rows.length === 0;
  const curves = [
    sides.filter((side) => side !== "delta"),
    sides.filter((side) => side === "delta"),
  ];
  const panels = isPlot ? curves.filter(({ length }) => length > 0) : sides.map((side) => [side]);
  const gutter = isPlot ? VALUE_AXIS_PX : labelWidth(plane, plane.rows) + 8;

  const arranged = (stacked: boolean, bands: number): PanelLayout => {
    const share = (pixels: number, count: number) => (pixels - (count - 1) * PANEL_GAP_PX) / count;
    const width = share(size.width - gutter, stacked ? 1 : panels.length);
    const height = share(size.height, stacked ? panels.length : 1) - (titled ? TITLE_PX : 0);
    const some = (pixels: number) => Math.max(1, Math.floor(pixels));
    const room = { width: some(width) * bands, height: some(height / bands - TOP_AXIS_PX) };
    return { panels, stacked, bands, gutter, room };
  };
  if (isPlot) return arranged(true, 1);

  const [tiles = 1, tileWidth] = countsOf(plane.ranges, plane.columns);
  const wraps = range(1, (tileWidth ? MAX_BANDS : 1) + 1).filter((bands) => tiles % bands === 0);
  const candidates = wraps.flatMap((bands) => [arranged(false, bands), arranged(true, bands)]);
  const cellPixels = ({ room }: PanelLayout) =>
    Math.min(room.width / plane.width, room.height / plane.height);
  return greatest(candidates, cellPixels) ?? arranged(false, 1);
}

export function splitIntoBands(region: Region, bands: number): Region[] {
  const width = spanOf(region).width / bands;
  return range(bands).map((band) => ({
    ...region,
    left: region.left + band * width,
    right: region.left + (band + 1) * width,
  }));
}
