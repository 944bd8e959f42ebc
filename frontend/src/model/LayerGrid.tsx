import { max } from "d3-array";
import { useMemo } from "preact/hooks";
import type { Grid, GridCell, GridColumn, GridRow } from "../api/types";
import type { Scale } from "../charts/scales";
import { useSize } from "../lib/hooks";
import { clamp } from "../lib/numbers";
import { Badge } from "../ui/Badge";
import { Name } from "../ui/Name";
import { useGridFocus } from "../ui/useGridFocus";
import { describeCell, faultsOf, formatFigure, lookOf, signOf, type Unit } from "./cells";

const CHAR_PX = 6.4;
const WIDEST_CELL_PX = 76;
const TOTAL_PX = 58;

export interface Spot {
  row: GridRow;
  column: GridColumn;
  cell: GridCell;
}

interface Props {
  grid: Grid;
  /** What a column is: a layer or an expert. */
  noun: string;
  unit: Unit;
  scale: Scale | null;
  /** The same for all the grids on show, so that their columns line up. */
  labelChars: number;
  onOpen(spot: Spot): void;
  onPoint(text: string | null): void;
}

/** As in any cell, a fault takes the place of the figure. */
function RowTotal({
  total,
  unit,
  onPoint,
}: Pick<Props, "unit" | "onPoint"> & Pick<GridRow, "total">) {
  const [fault] = faultsOf(total);
  const text = `All: ${describeCell(total, unit)}`;
  return (
    <div
      role="gridcell"
      class="row-total"
      aria-description={text}
      onPointerEnter={() => onPoint(text)}
    >
      {fault ? (
        <Badge tone={fault.tone}>{fault.short}</Badge>
      ) : (
        signOf(total) + formatFigure(total.value, unit)
      )}
    </div>
  );
}

/** Components down and layers across. */
export function LayerGrid({ grid, noun, unit, scale, labelChars, onOpen, onPoint }: Props) {
  const { family, columns, rows } = grid;
  const [frame, { width }] = useSize();
  const { move, cellProps } = useGridFocus(rows.length, columns.length);
  const looks = useMemo(
    () => rows.map(({ cells }) => cells.map((cell) => cell && lookOf(cell, unit, scale))),
    [rows, unit, scale],
  );
  const labelPx = Math.min(labelChars * CHAR_PX + 16, width * 0.36);
  const textPx = (chars = 0) => chars * CHAR_PX + 3;
  const longest = max(looks.flat(), (look) => (look?.style ? look.text.length : 1));
  const hasText = textPx(longest) * columns.length <= width - labelPx;
  // Where the cells are too narrow for their figures, a last column gives each row's.
  const totalPx = hasText ? 0 : TOTAL_PX;
  const cellPx = clamp((width - labelPx - totalPx) / columns.length, 0, WIDEST_CELL_PX);
  const fits = (chars: number) => textPx(chars) <= cellPx;
  const headingPx = (max(columns, ({ label }) => label.length) ?? 1) * CHAR_PX + 12;
  const every = Math.ceil(headingPx / Math.max(cellPx, 0.1));

  return (
    <div
      ref={frame}
      role="grid"
      class={cellPx < 12 ? "layer-grid dense" : "layer-grid"}
      aria-label={`${family} by ${noun}`}
      style={{ "--tracks": `${labelPx}px repeat(${columns.length}, ${cellPx}px) ${totalPx}px` }}
      onKeyDown={move}
      onPointerLeave={() => onPoint(null)}
    >
      <div role="row" class="headings">
        <div role="columnheader">
          <Name text={family} />
        </div>
        {columns.map(({ label }, position) => (
          <div key={label} role="columnheader">
            <span class={position % every === 0 ? undefined : "hidden"}>{label}</span>
          </div>
        ))}
        {!hasText && (
          <div role="columnheader" class="row-total">
            all
          </div>
        )}
      </div>
      {rows.map((row, r) => (
        <div key={r} role="row">
          <div role="rowheader">
            <Name text={row.component} />
          </div>
          {columns.map((column, c) => {
            const [cell, look] = [row.cells[c], looks[r]?.[c]];
            const place = `${row.component}, ${noun} ${column.label}`;
            const text = `${place}: ${cell ? describeCell(cell, unit) : "none"}`;
            const isLegible = look?.style ? hasText : fits(look?.text.length ?? 0);
            const open = () => cell && onOpen({ row, column, cell });
            return (
              <div
                key={c}
                role="gridcell"
                class={`map-cell ${look?.kind ?? "none"}`}
                style={look?.style}
                aria-description={text}
                {...cellProps(r, c, open, () => onPoint(text))}
              >
                {look && (isLegible ? look.text : <span class="hidden">{look.text}</span>)}
              </div>
            );
          })}
          {!hasText && <RowTotal total={row.total} {...{ unit, onPoint }} />}
        </div>
      ))}
    </div>
  );
}
