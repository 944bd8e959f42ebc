import { interpolateViridis } from "d3-scale-chromatic";
import { useLayoutEffect, useRef } from "preact/hooks";
import { type MapCell, stretchesOf } from "./cells";

/** Where viridis turns light enough for black text. */
const LIGHT_FROM = 0.44;

interface Props {
  cells: MapCell[];
  /** A value's place on the colour scale. */
  shareOf(cell: MapCell): number;
  hasText: boolean;
}

export function RoomyCells({ cells, shareOf, hasText }: Props) {
  return cells.map((cell, column) => {
    const share = shareOf(cell);
    const colours = {
      background: interpolateViridis(share),
      color: share < LIGHT_FROM ? "#fff" : "#000",
    };
    return (
      <span
        key={column}
        class={`map-cell roomy ${cell.kind}`}
        style={cell.kind === "value" ? colours : undefined}
      >
        {hasText && cell.text}
      </span>
    );
  });
}

/** Hundreds of elements a row would make scrolling slow, so values are a pixel each, stretched. */
export function DenseCells({ cells, shareOf }: Props) {
  const canvas = useRef<HTMLCanvasElement | null>(null);
  useLayoutEffect(() => {
    const pen = canvas.current?.getContext("2d");
    if (!pen) return;
    pen.clearRect(0, 0, cells.length, 1);
    cells.forEach((cell, column) => {
      if (cell.kind !== "value") return;
      pen.fillStyle = interpolateViridis(shareOf(cell));
      pen.fillRect(column, 0, 1, 1);
    });
  }, [cells, shareOf]);
  return (
    <>
      <canvas ref={canvas} width={cells.length} height={1} />
      {stretchesOf(cells)
        .filter(({ kind }) => kind !== "value")
        .map(({ kind, first, count }) => (
          <span
            key={first}
            class={`map-cell ${kind}`}
            style={{ gridColumn: `${first + 1} / span ${count}` }}
          />
        ))}
    </>
  );
}
