import { interpolateViridis } from "d3-scale-chromatic";
import { useLayoutEffect, useRef } from "preact/hooks";
import { viridisStyle } from "../charts/viridis";
import { groupAdjacent, type MapCell } from "./cells";

interface Props {
  cells: MapCell[];
  /** A value's place on the colour scale. */
  shareOf(cell: MapCell): number;
  hasText: boolean;
}

export function WideCells({ cells, shareOf, hasText }: Props) {
  return cells.map((cell, column) => (
    <span
      key={column}
      class={`map-cell roomy ${cell.kind}`}
      style={cell.kind === "value" ? viridisStyle(shareOf(cell)) : undefined}
    >
      {hasText && cell.text}
    </span>
  ));
}

/** Draws a pixel for each value, stretched, because hundreds of elements a row scroll slowly. */
export function DenseCells({ cells, shareOf }: Props) {
  const canvas = useRef<HTMLCanvasElement | null>(null);
  useLayoutEffect(() => {
    const context = canvas.current?.getContext("2d");
    if (!context) return;
    context.clearRect(0, 0, cells.length, 1);
    cells.forEach((cell, column) => {
      if (cell.kind !== "value") return;
      context.fillStyle = interpolateViridis(shareOf(cell));
      context.fillRect(column, 0, 1, 1);
    });
  }, [cells, shareOf]);
  return (
    <>
      <canvas ref={canvas} width={cells.length} height={1} />
      {groupAdjacent(cells)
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
