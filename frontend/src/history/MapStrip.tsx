import { useMemo } from "preact/hooks";
import type { HistoryColumn } from "../api/types";
import { type Scale, shareOf } from "../charts/scales";
import { useSize } from "../lib/hooks";
import { clamp } from "../lib/numbers";
import { type Store, useStore } from "../lib/store";
import { cellOf, type MapCell } from "./cells";
import { DenseCells, WideCells } from "./StripCells";
import type { Metric } from "./scale";

const LABELLED_CELL_PX = 62;
const WIDE_CELL_PX = 20;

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

/** One row of the map: a variable across all checkpoints. */
export function MapStrip({ variable, columns, metric, scale, cursor, onOpen }: Props) {
  const pointed = useStore(cursor, (spot) => (spot?.variable === variable ? spot.column : null));
  const [strip, { width }] = useSize();
  const cellPx = width / columns.length;
  const cells = useMemo(
    () => columns.map((column) => cellOf(column, variable, metric)),
    [columns, variable, metric],
  );
  const content = useMemo(() => {
    if (cellPx === 0) return null;
    const shareFor = ({ value }: MapCell) => (scale ? shareOf(scale, value) : 1);
    const Cells = cellPx >= WIDE_CELL_PX ? WideCells : DenseCells;
    return <Cells cells={cells} shareOf={shareFor} hasText={cellPx >= LABELLED_CELL_PX} />;
  }, [cells, scale, cellPx]);
  const spotAt = ({ clientX, currentTarget }: MouseEvent): Spot => {
    const { left } = (currentTarget as HTMLElement).getBoundingClientRect();
    const column = Math.floor(((clientX - left) / width) * columns.length);
    return { variable, column: clamp(column, 0, columns.length - 1) };
  };
  const share = 100 / columns.length;
  return (
    <div
      ref={strip}
      class="map-strip"
      style={{ "--columns": columns.length }}
      onPointerMove={(event) => cursor.set(spotAt(event))}
      onPointerLeave={() => cursor.set(null)}
      onClick={(event) => {
        event.stopPropagation();
        onOpen(spotAt(event));
      }}
    >
      {content}
      {pointed !== null && (
        <span class="map-cursor" style={{ left: `${pointed * share}%`, width: `${share}%` }} />
      )}
    </div>
  );
}

type ScopeProps = Pick<Props, "columns" | "metric"> & { variables: number[] };

/** A scope's row has the faults of its variables, so that folding it hides none. */
export function ScopeStrip({ variables, columns, metric }: ScopeProps) {
  const cells = columns.map((column): MapCell => {
    const faulty = variables.find(
      (at) => column.problem || (column.marks[at] ?? "absent") !== "absent",
    );
    return faulty === undefined
      ? { kind: "pending", text: "", value: 0 }
      : cellOf(column, faulty, metric);
  });
  return (
    <div class="map-strip" style={{ "--columns": columns.length }}>
      <DenseCells cells={cells} shareOf={() => 0} hasText={false} />
    </div>
  );
}
