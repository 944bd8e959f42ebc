import { cross, max, range } from "d3-array";
import { useId, useLayoutEffect, useState } from "preact/hooks";
import { useDark } from "../../host/host";
import { useSize, useThrottled } from "../../lib/hooks";
import { clamp } from "../../lib/numbers";
import { Failure } from "../../ui/Notice";
import { Progress } from "../../ui/Progress";
import { ColourLegend } from "../ColourLegend";
import type { Mode } from "../modes";
import { type Cell, indexOfCell } from "../plane";
import { Readout } from "../Readout";
import { limitOf, type Scene } from "../scene";
import { isNumeric, SIDE_LABELS, type Side } from "../sides";
import { useCells } from "../useCells";
import * as viewport from "../viewport";
import { GridValue } from "./GridValue";
import { Scrollbar } from "./Scrollbar";
import { gridText, usualWidth, widthOfNumber } from "./texts";
import "./grid.css";

const HEADER_PX = 24;
const SCROLLBAR_PX = 12;
const SIDE_LABEL_PX = 16;
const FETCH_EVERY_MS = 50;

/** A virtual table of exact values that can scroll to any row. */
function ValueGrid({ scene }: { scene: Scene }) {
  const { plane, dtype, sides, marked, window, amend } = scene;
  const dark = useDark();
  const markedId = useId();
  const [stage, size] = useSize();

  const labelOf = (axes: number[], cell: Cell) => {
    const index = indexOfCell(plane, cell);
    return axes.map((axis) => index[axis]).join(", ");
  };
  const rowLabel = (row: number) => labelOf(plane.rows, { row, column: 0 });
  const isStacked = sides.length > 1;
  const labelPx =
    14 +
    7 * Math.max(rowLabel(0).length, rowLabel(plane.height - 1).length) +
    (isStacked ? SIDE_LABEL_PX : 0);
  // The column width never shrinks, so that columns stay put while the user scrolls.
  const [widestSeen, setWidestSeen] = useState(0);
  const cell = {
    width: Math.max(usualWidth(dtype), widestSeen),
    height: isStacked ? 18 * sides.length + 1 : 22,
  };
  const fitting = (pixels: number, each: number) =>
    Math.max(1, Math.floor((pixels - SCROLLBAR_PX) / each));
  const span = {
    height: Math.min(plane.height, fitting(size.height - HEADER_PX, cell.height)),
    width: Math.min(plane.width, fitting(size.width - labelPx, cell.width)),
  };

  // The scroll position keeps its fraction, so that small wheel movements add up.
  const exact = viewport.gridRegion(window, marked, span, plane);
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
  const textAt = (side: Side, at: Cell) => {
    const exact = valueAt(side, at);
    return exact && gridText(exact, side, dtype);
  };
  // Columns widen to fit, as truncation would hide an exponent and B's dtype may be wider.
  const widest = max(cross(rows, columns), ([row, column]) =>
    max(sides, (side) => widthOfNumber(textAt(side, { row, column }) ?? "")),
  );
  useLayoutEffect(() => {
    if (isNumeric(dtype) && widest && widest > cell.width) setWidestSeen(widest);
  });
  const isMarked = (row: number, column: number) => marked?.row === row && marked.column === column;
  const showsMarked = rows.some((row) => columns.some((column) => isMarked(row, column)));
  const stretched = (size.width - labelPx - SCROLLBAR_PX) / span.width;
  const width = isNumeric(dtype) ? clamp(stretched, cell.width, cell.width * 1.5) : stretched;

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
            class={`grid${isNumeric(dtype) ? "" : " textual"}${isStacked ? " stacked" : ""}`}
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
                <div role="rowheader">
                  {rowLabel(row)}
                  {isStacked && (
                    <span class="grid-sides">
                      {sides.map((side) => (
                        <span key={side}>{SIDE_LABELS[side]}</span>
                      ))}
                    </span>
                  )}
                </div>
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
                        text={textAt(side, { row, column })}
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
        <div class="legend">{!dtype.startsWith("complex") && <ColourLegend scene={scene} />}</div>
        <div class="toolbar">
          <Readout scene={scene} cell={marked} hint="Scroll, or use the arrow keys, Home and End" />
        </div>
      </div>
    </>
  );
}

export const VALUES_MODE: Mode = {
  id: "values",
  label: () => "Values",
  supports: () => true,
  OfPlane: ValueGrid,
};
