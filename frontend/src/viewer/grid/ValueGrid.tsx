import { range } from "d3-array";
import { useId } from "preact/hooks";
import { useDark } from "../../host/host";
import { useSize, useThrottled } from "../../lib/hooks";
import { clamp } from "../../lib/numbers";
import { Failure } from "../../ui/Notice";
import { Progress } from "../../ui/Progress";
import { ColourLegend } from "../ColourLegend";
import { type Cell, indexOfCell } from "../plane";
import { Readout } from "../Readout";
import { limitOf, type Scene } from "../scene";
import { isNumeric, SIDE_LABELS } from "../sides";
import { useCells } from "../useCells";
import * as viewport from "../viewport";
import { GridValue } from "./GridValue";
import { Scrollbar } from "./Scrollbar";
import "./grid.css";

const HEADER_PX = 24;
const SCROLLBAR_PX = 14;
const FETCH_EVERY_MS = 50;

/** Wide enough for the longest text of the type. */
function columnWidth({ dtype, sides }: Scene): number {
  if (dtype === "complex128") return 330;
  if (dtype === "complex64" || !isNumeric(dtype)) return 230;
  // A difference is computed in float64.
  if (dtype.endsWith("64") || sides.includes("delta")) return 184;
  if (dtype.endsWith("int32")) return 92;
  return /int|bool/.test(dtype) ? 64 : 110;
}

/** Exact values as a table that reaches every row, however many there are. */
export function ValueGrid({ scene }: { scene: Scene }) {
  const { plane, sides, marked, window, amend } = scene;
  const dark = useDark();
  const markedId = useId();
  const [stage, size] = useSize();

  const labelOf = (axes: number[], cell: Cell) => {
    const index = indexOfCell(plane, cell);
    return axes.map((axis) => index[axis]).join(", ");
  };
  const rowLabel = (row: number) => labelOf(plane.rows, { row, column: 0 });
  const labelPx = 20 + 7.5 * Math.max(rowLabel(0).length, rowLabel(plane.height - 1).length);
  const cell = { width: columnWidth(scene), height: sides.length > 1 ? 18 * sides.length + 3 : 24 };
  const fitting = (pixels: number, each: number) =>
    Math.max(1, Math.floor((pixels - SCROLLBAR_PX) / each));
  const span = {
    height: Math.min(plane.height, fitting(size.height - HEADER_PX, cell.height)),
    width: Math.min(plane.width, fitting(size.width - labelPx, cell.width)),
  };

  // The exact place keeps fractions, so that slow scrolling adds up.
  const exact =
    !window && marked
      ? viewport.centred(marked, span, plane)
      : viewport.place(window?.[0] ?? 0, window?.[1] ?? 0, span, plane);
  const region = viewport.place(Math.round(exact.top), Math.round(exact.left), span, plane);
  const moveTo = (top: number, left: number) =>
    amend({ window: viewport.writeRegion(viewport.place(top, left, span, plane)) });
  const mark = (target: Cell) =>
    amend({
      cell: indexOfCell(plane, target),
      window: viewport.writeRegion(viewport.reveal(region, target, plane)),
    });

  const { answers, valueAt } = useCells(scene, useThrottled(region, FETCH_EVERY_MS));
  const error = answers.find((answer) => answer.error)?.error;
  const [rows, columns] = [range(region.top, region.bottom), range(region.left, region.right)];
  const isMarked = (row: number, column: number) => marked?.row === row && marked.column === column;
  const showsMarked = rows.some((row) => columns.some((column) => isMarked(row, column)));
  const stretched = (size.width - labelPx - SCROLLBAR_PX) / span.width;
  const width = isNumeric(scene.dtype) ? clamp(stretched, cell.width, cell.width * 1.5) : stretched;

  return (
    <>
      <div
        class="stage"
        ref={stage}
        aria-busy={answers.some(({ done }) => !done)}
        onWheel={(event) => {
          event.preventDefault();
          const unit = event.deltaMode === 0 ? 1 : cell.height;
          const [across, down] = event.shiftKey
            ? [event.deltaY || event.deltaX, 0]
            : [event.deltaX, event.deltaY];
          moveTo(
            exact.top + (down * unit) / cell.height,
            exact.left + (across * unit) / cell.width,
          );
        }}
      >
        <Progress label="Reading values" of={answers} />
        {error ? (
          <Failure error={error} />
        ) : (
          <div
            class={isNumeric(scene.dtype) ? "grid" : "grid textual"}
            role="grid"
            aria-label="Values"
            aria-activedescendant={showsMarked ? markedId : undefined}
            tabIndex={0}
            style={{ "--tracks": `${labelPx}px repeat(${span.width}, ${width}px)` }}
            onKeyDown={(event) => {
              const target = viewport.cellAfterKey(event.key, marked, region, plane);
              if (!target || event.altKey || event.metaKey) return;
              event.preventDefault();
              mark(target);
            }}
          >
            <div role="row" style={{ height: `${HEADER_PX}px` }}>
              <div role="columnheader" aria-label="Index" />
              {columns.map((column) => (
                <div key={column} role="columnheader">
                  {labelOf(plane.columns, { row: 0, column }) || "value"}
                </div>
              ))}
            </div>
            {rows.map((row) => (
              <div key={row} role="row" style={{ height: `${cell.height}px` }}>
                <div role="rowheader">{rowLabel(row)}</div>
                {columns.map((column) => (
                  <div
                    key={column}
                    id={isMarked(row, column) ? markedId : undefined}
                    role="gridcell"
                    aria-selected={isMarked(row, column)}
                    onClick={() => mark({ row, column })}
                  >
                    {sides.map((side) => (
                      <GridValue
                        key={side}
                        text={valueAt(side, { row, column })}
                        label={sides.length > 1 ? SIDE_LABELS[side] : null}
                        limit={limitOf(scene.limits, side)}
                        dark={dark}
                      />
                    ))}
                  </div>
                ))}
              </div>
            ))}
          </div>
        )}
        <Scrollbar
          direction="vertical"
          label="First row"
          first={region.top}
          shown={span.height}
          total={plane.height}
          onChange={(top) => moveTo(top, region.left)}
        />
        <Scrollbar
          direction="horizontal"
          label="First column"
          first={region.left}
          shown={span.width}
          total={plane.width}
          onChange={(left) => moveTo(region.top, left)}
        />
      </div>
      <div class="viewer-footer">
        <div class="legend">
          <ColourLegend scene={scene} />
        </div>
        <div class="toolbar">
          <Readout scene={scene} cell={marked} hint="Scroll, or use the arrow keys, Home and End" />
        </div>
      </div>
    </>
  );
}
