import type { Picture } from "../../api/picture";
import { themeValue } from "../../host/host";
import { formatNumber } from "../../lib/format";
import { blockStarts, clamp } from "../../lib/numbers";
import { SHADES, SHADES_PER_SIDE } from "../colours";
import { countsOf, type Plane } from "../plane";
import { extremeOf, forBinsIn, type Layer } from "./layers";
import { startLabels } from "./paintAxes";
import type { Ctx, Projection } from "./projection";

const LABELLED_CELL = { width: 54, height: 18 };
const SMALLEST_OUTLINED_TILE_PX = 7;

export const fitsValues = ({ width, height }: Projection["cell"]) =>
  width >= LABELLED_CELL.width && height >= LABELLED_CELL.height;

const bitmaps = new WeakMap<
  Picture["low"],
  { limit: number; dark: boolean; bitmap: OffscreenCanvas }
>();

/** Bins without a finite value stay transparent. */
function bitmapOf(picture: Picture, limit: number, dark: boolean): OffscreenCanvas {
  const cached = bitmaps.get(picture.low);
  if (cached?.limit === limit && cached.dark === dark) return cached.bitmap;
  const image = new ImageData(picture.width, picture.height);
  const pixels = new Uint32Array(image.data.buffer);
  const shades = dark ? SHADES.dark : SHADES.light;
  for (let bin = 0; bin < pixels.length; bin++) {
    const value = extremeOf(picture, bin);
    if (Number.isNaN(value)) continue;
    const share = value && clamp(value / limit, -1, 1);
    pixels[bin] = shades[Math.round((share + 1) * SHADES_PER_SIDE)] as number;
  }
  const bitmap = new OffscreenCanvas(picture.width, picture.height);
  bitmap.getContext("2d")?.putImageData(image, 0, 0);
  bitmaps.set(picture.low, { limit, dark, bitmap });
  return bitmap;
}

function paintLayer(ctx: Ctx, { region, x, y }: Projection, layer: Layer, bitmap: OffscreenCanvas) {
  // Only visible bins are drawn: a whole coarse picture could be millions of pixels wide.
  const cut = (from: number, to: number, origin: number, end: number, pool: number) => {
    const first = Math.floor((Math.max(from, origin) - origin) / pool);
    const bins = Math.ceil((Math.min(to, end) - origin) / pool) - first;
    return { first, bins, from: origin + first * pool, to: origin + (first + bins) * pool };
  };
  const rows = cut(region.top, region.bottom, layer.top, layer.bottom, layer.pool.height);
  const columns = cut(region.left, region.right, layer.left, layer.right, layer.pool.width);
  if (rows.bins <= 0 || columns.bins <= 0) return;
  const snap = (pixels: number) => Math.round(pixels * devicePixelRatio) / devicePixelRatio;
  const [left, top] = [snap(x(columns.from)), snap(y(rows.from))];
  const target = [left, top, snap(x(columns.to)) - left, snap(y(rows.to)) - top] as const;
  ctx.fillStyle = themeValue("non-finite");
  ctx.fillRect(...target);
  ctx.drawImage(bitmap, columns.first, rows.first, columns.bins, rows.bins, ...target);
}

function paintTileBorders(ctx: Ctx, { region, box, cell, x, y }: Projection, plane: Plane) {
  const tileHeight = countsOf(plane.ranges, plane.rows)[1] ?? 1;
  const tileWidth = countsOf(plane.ranges, plane.columns)[1] ?? 1;
  const smaller = Math.min(tileHeight * cell.height, tileWidth * cell.width);
  if (tileHeight * tileWidth === 1 || smaller < SMALLEST_OUTLINED_TILE_PX) return;
  const gap = smaller < 20 ? 1 : 3;
  ctx.fillStyle = themeValue("background");
  for (const row of blockStarts(region.top, region.bottom, tileHeight).slice(1)) {
    ctx.fillRect(box.x, Math.round(y(row) - gap / 2), box.width, gap);
  }
  for (const column of blockStarts(region.left, region.right, tileWidth).slice(1)) {
    ctx.fillRect(Math.round(x(column) - gap / 2), box.y, gap, box.height);
  }
}

function paintValues(ctx: Ctx, { region, x, y }: Projection, layer: Layer, limit: number) {
  startLabels(ctx, "center");
  const [onPale, onStrong] = [themeValue("text"), themeValue("background")];
  forBinsIn(layer, region, (bin, row, column) => {
    const value = extremeOf(layer.picture, bin);
    if (Number.isNaN(value)) return;
    ctx.fillStyle = Math.abs(value) > limit * 0.68 ? onStrong : onPale;
    ctx.fillText(formatNumber(value, 3), x(column + 0.5), y(row + 0.5));
  });
}

interface MapStyle {
  limit: number;
  dark: boolean;
}

export function paintMap(
  ctx: Ctx,
  projection: Projection,
  plane: Plane,
  layers: Layer[],
  { limit, dark }: MapStyle,
) {
  const { box, cell } = projection;
  ctx.imageSmoothingEnabled = false;
  for (const layer of layers) {
    paintLayer(ctx, projection, layer, bitmapOf(layer.picture, limit, dark));
    const isExact = layer.pool.height * layer.pool.width === 1;
    if (fitsValues(cell) && isExact) paintValues(ctx, projection, layer, limit);
  }
  paintTileBorders(ctx, projection, plane);
  // Zero has the page's colour, so the picture needs a border.
  ctx.strokeStyle = themeValue("line");
  ctx.lineWidth = 1;
  ctx.strokeRect(box.x + 0.5, box.y + 0.5, box.width - 1, box.height - 1);
}
