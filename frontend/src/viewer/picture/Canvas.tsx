import { useLayoutEffect, useRef } from "preact/hooks";
import type { Size } from "../../lib/hooks";
import type { Ctx } from "./projection";

interface Props {
  size: Size;
  /** Draws in CSS pixels. The canvas is redrawn whenever this function's identity changes. */
  paint(ctx: Ctx): void;
}

export function Canvas({ size: { width, height }, paint }: Props) {
  const canvas = useRef<HTMLCanvasElement | null>(null);
  const ratio = devicePixelRatio;
  useLayoutEffect(() => {
    const ctx = canvas.current?.getContext("2d");
    if (!ctx) return;
    ctx.canvas.width = Math.round(width * ratio);
    ctx.canvas.height = Math.round(height * ratio);
    ctx.scale(ratio, ratio);
    paint(ctx);
  }, [paint, width, height, ratio]);
  return <canvas ref={canvas} style={{ width: `${width}px`, height: `${height}px` }} />;
}
