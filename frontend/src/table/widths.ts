/** Shares the table's width out, names first: they are what a reader cannot do without. */
import { quantile, sum } from "d3-array";
import { clamp } from "../lib/numbers";
import type { Column } from "./columns";
import type { TreeRow } from "./tree";

const LEAST_NAME_PX = 150;
/** A long name loses its start, and this much of its end tells a layer from the next. */
const TELLING_NAME_PX = 250;
const LETTER_PX = 6.3;
const SLOTS_CHIP_PX = 58;
const INDENT_PX = 12;
const MOST_INDENTS = 8;
const MEASURED_ROWS = 500;

export const indentOf = (depth: number) => 6 + Math.min(depth, MOST_INDENTS) * INDENT_PX;

/** What all but the longest few names need. */
export function wantedNameWidth<T>(rows: TreeRow<T>[]): number {
  const widthOf = ({ node, depth, open }: TreeRow<T>) => {
    const hasSlots = node.item !== null && open !== undefined;
    return indentOf(depth) + 20 + node.label.length * LETTER_PX + (hasSlots ? SLOTS_CHIP_PX : 0);
  };
  return Math.round(quantile(rows.slice(0, MEASURED_ROWS), 0.98, widthOf) ?? 0);
}

/** Leaves out expendable columns until the names fit. */
export function fitColumns<T>(all: Column<T>[], wantedByNames: number, width: number) {
  const roomBeside = (columns: Column<T>[]) => width - sum(columns, (column) => column.width);
  const expendable = all
    .filter((column) => column.expendable)
    .sort((a, b) => (b.expendable ?? 0) - (a.expendable ?? 0));
  let columns = all;
  for (const column of expendable) {
    if (roomBeside(columns) >= clamp(wantedByNames, LEAST_NAME_PX, TELLING_NAME_PX)) break;
    columns = columns.filter((other) => other !== column);
  }
  return { columns, nameWidth: clamp(wantedByNames, LEAST_NAME_PX, roomBeside(columns)) };
}
