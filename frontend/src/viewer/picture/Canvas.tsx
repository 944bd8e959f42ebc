import { useLayoutEffect, useRef } from "preact/hooks";
import type { Size } from "../../lib/hooks";
import type { Pen } from "./projection";

interface Props {
  size: Size;
  /** Draws in CSS pixels. It is called again whenever it is another function. */
  paint(pen: Pen): void;
}

export function Canvas({ size: { width, height }, paint }: Props) {
  const canvas = useRef<HTMLCanvasElement | null>(null);
  const ratio = devicePixelRatio;
  useLayoutEffect(() => {
    const pen = canvas.current?.getContext("2d");
    if (!pen) return;
    pen.canvas.width = Math.round(width * ratio);
    pen.canvas.height = Math.round(height * ratio);
    pen.scale(ratio, ratio);
    paint(pen);
  }, [paint, width, height, ratio]);
  return <canvas ref={canvas} style={{ width: `${width}px`, height: `${height}px` }} />;
}
