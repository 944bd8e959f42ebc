import { MINUS_INF_FLAG, NAN_FLAG, PLUS_INF_FLAG } from "../../api/picture";
import { themeValue } from "../../host/host";
import { clamp } from "../../lib/numbers";
import type { Cell } from "../plane";
import { forBinsIn, type Layer } from "./layers";
import type { Pen, Projection } from "./projection";

const MARK_PX = 13;

/** Shapes within a square from -4 to 4, drawn alike on the canvas and in the legend. */
export const MARKS = [
  { flag: NAN_FLAG, label: "NaN", path: "M-3-3L3 3M3-3L-3 3" },
  { flag: PLUS_INF_FLAG, label: "+Inf", path: "M-3.5 2L0-2.5L3.5 2" },
  { flag: MINUS_INF_FLAG, label: "−Inf", path: "M-3.5-2L0 2.5L3.5-2" },
];

/** Marks keep a readable size at any zoom, so neighbours share one. */
export function paintMarks(pen: Pen, projection: Projection, layers: Layer[]) {
  const { region, box, x, y } = projection;
  const half = MARK_PX / 2;
  const spots = new Map<number, { x: number; y: number; flags: number }>();
  for (const layer of layers) {
    forBinsIn(layer, region, (bin, row, column) => {
      const flags = layer.picture.flags[bin];
      if (!flags) return;
      const middle = {
        x: x((column + Math.min(column + layer.pool.width, layer.right)) / 2),
        y: y((row + Math.min(row + layer.pool.height, layer.bottom)) / 2),
      };
      const across = clamp(middle.x, box.x + half, box.x + box.width - half);
      const down = clamp(middle.y, box.y + half, box.y + box.height - half);
      const key = Math.floor(down / MARK_PX) * 4096 + Math.floor(across / MARK_PX);
      const spot = spots.get(key);
      if (spot) spot.flags |= flags;
      else spots.set(key, { x: across, y: down, flags });
    });
  }
  const [squares, shapes] = [new Path2D(), new Path2D()];
  const paths = MARKS.map(({ flag, path }) => ({ flag, path: new Path2D(path) }));
  for (const spot of spots.values()) {
    squares.rect(spot.x - half, spot.y - half, MARK_PX, MARK_PX);
    const mark = paths.find(({ flag }) => spot.flags & flag);
    if (mark) shapes.addPath(mark.path, { e: spot.x, f: spot.y });
  }
  pen.fillStyle = themeValue("non-finite");
  pen.fill(squares);
  pen.strokeStyle = themeValue("on-non-finite");
  pen.lineWidth = 1.5;
  pen.stroke(shapes);
}

/** An outline that shows on any colour. */
export function paintOutline(pen: Pen, { x, y, cell }: Projection, at: Cell, lineWidth: number) {
  const [width, height] = [Math.max(cell.width, 8), Math.max(cell.height, 8)];
  const left = x(at.column + 0.5) - width / 2;
  const top = y(at.row + 0.5) - height / 2;
  for (const [colour, extra] of [["background", 2] as const, ["text", 0] as const]) {
    pen.strokeStyle = themeValue(colour);
    pen.lineWidth = lineWidth + extra;
    pen.strokeRect(left, top, width, height);
  }
}
