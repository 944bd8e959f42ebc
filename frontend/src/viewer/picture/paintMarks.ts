import { MINUS_INF_FLAG, NAN_FLAG, PLUS_INF_FLAG } from "../../api/picture";
import { themeValue } from "../../host/host";
import type { Cell } from "../plane";
import { MARK_PX, type Mark } from "./marks";
import type { Ctx, Projection } from "./projection";

/** Shapes within a square from -4 to 4, drawn alike on the canvas and in the legend. */
export const MARKS = [
  { flag: NAN_FLAG, label: "NaN", path: "M-3-3L3 3M3-3L-3 3" },
  { flag: PLUS_INF_FLAG, label: "+Inf", path: "M-3.5 2L0-2.5L3.5 2" },
  { flag: MINUS_INF_FLAG, label: "−Inf", path: "M-3.5-2L0 2.5L3.5-2" },
];

export function paintMarks(ctx: Ctx, marks: Mark[], isCrowded: boolean) {
  const [squares, shapes] = [new Path2D(), new Path2D()];
  const paths = MARKS.map(({ flag, path }) => ({ flag, path: new Path2D(path) }));
  for (const { x, y, flags } of marks) {
    // Crowded marks get no square, because it would hide the finite values between them.
    if (!isCrowded) squares.rect(x - MARK_PX / 2, y - MARK_PX / 2, MARK_PX, MARK_PX);
    const shape = paths.find(({ flag }) => flags & flag);
    if (shape) shapes.addPath(shape.path, { e: x, f: y });
  }
  ctx.fillStyle = themeValue("non-finite");
  ctx.fill(squares);
  ctx.strokeStyle = themeValue("non-finite");
  ctx.lineWidth = 4.5;
  ctx.lineCap = "round";
  ctx.stroke(shapes);
  ctx.strokeStyle = themeValue("on-non-finite");
  ctx.lineWidth = 1.5;
  ctx.stroke(shapes);
}

/** A saturated cell looks like any other above the limit, so an outlier gets a ring. */
export function paintRings(ctx: Ctx, rings: Mark[]) {
  ctx.strokeStyle = themeValue("text");
  ctx.lineWidth = 1.5;
  for (const { x, y } of rings) {
    ctx.beginPath();
    ctx.arc(x, y, MARK_PX / 2, 0, 2 * Math.PI);
    ctx.stroke();
  }
}

/** An outline that shows on any colour. */
export function paintOutline(ctx: Ctx, { x, y, cell }: Projection, at: Cell, lineWidth: number) {
  const [width, height] = [Math.max(cell.width, 8), Math.max(cell.height, 8)];
  const left = x(at.column + 0.5) - width / 2;
  const top = y(at.row + 0.5) - height / 2;
  for (const [colour, extra] of [["background", 2] as const, ["text", 0] as const]) {
    ctx.strokeStyle = themeValue(colour);
    ctx.lineWidth = lineWidth + extra;
    ctx.strokeRect(left, top, width, height);
  }
}
