import { interpolateViridis } from "d3-scale-chromatic";
import { useMemo } from "preact/hooks";
import type { HistoryColumn } from "../api/types";
import { useSize } from "../lib/hooks";
import { clamp } from "../lib/numbers";
import { type Store, useStore } from "../lib/store";
import { cellOf } from "./cells";
import { type Metric, type Scale, shareOf } from "./scale";

/** Where viridis turns light enough for black text. */
const LIGHT_FROM = 0.44;
const LABELLED_CELL_PX = 62;
const SEPARATED_CELL_PX = 8;

/** A cell of the map, by the positions of its variable and its checkpoint. */
export interface Spot {
  variable: number;
  column: number;
}

interface Props {
  variable: number;
  columns: HistoryColumn[];
  metric: Metric;
  scale: Scale | null;
  cursor: Store<Spot | null>;
  onOpen(spot: Spot): void;
}

/** One variable through all the checkpoints. */
export function MapStrip({ variable, columns, metric, scale, cursor, onOpen }: Props) {
  const pointed = useStore(cursor, (spot) => (spot?.variable === variable ? spot.column : null));
  const [strip, size] = useSize();
  const cellPx = size.width / columns.length;
  const hasText = cellPx >= LABELLED_CELL_PX;
  const cells = useMemo(
    () =>
      columns.map((column) => {
        const { kind, text, value } = cellOf(column, variable, metric);
        const share = scale ? shareOf(scale, value) : 1;
        const colours = {
          background: interpolateViridis(share),
          color: share < LIGHT_FROM ? "#fff" : "#000",
        };
        return (
          <span
            key={column.checkpoint}
            class={`map-cell ${kind}`}
            style={kind === "value" ? colours : undefined}
          >
            {hasText && text}
          </span>
        );
      }),
    [columns, variable, metric, scale, hasText],
  );
  const spotAt = ({ clientX, currentTarget }: MouseEvent): Spot => {
    const { left, width } = (currentTarget as HTMLElement).getBoundingClientRect();
    const column = Math.floor(((clientX - left) / width) * columns.length);
    return { variable, column: clamp(column, 0, columns.length - 1) };
  };
  const share = 100 / columns.length;
  return (
    <div
      ref={strip}
      class={cellPx >= SEPARATED_CELL_PX ? "map-strip roomy" : "map-strip"}
      style={{ "--columns": columns.length }}
      onPointerMove={(event) => cursor.set(spotAt(event))}
      onPointerLeave={() => cursor.set(null)}
      onClick={(event) => {
        event.stopPropagation();
        onOpen(spotAt(event));
      }}
    >
      {cells}
      {pointed !== null && (
        <span class="map-cursor" style={{ left: `${pointed * share}%`, width: `${share}%` }} />
      )}
    </div>
  );
}
