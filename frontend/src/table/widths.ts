/** Divides the table's width among its columns. Names have priority. */
import { quantile, sum } from "d3-array";
import { clamp } from "../lib/numbers";
import type { Column } from "./columns";
import type { TreeRow } from "./tree";

const MIN_NAME_PX = 150;
/** Long names are truncated at the start. This width is enough to tell layers apart. */
const DISTINCT_NAME_PX = 250;
const CHAR_PX = 6.3;
const SLOTS_CHIP_PX = 58;
const INDENT_PX = 12;
const MAX_INDENTS = 8;
const MEASURED_ROWS = 500;

export const indentOf = (depth: number) => 6 + Math.min(depth, MAX_INDENTS) * INDENT_PX;

/** The width that fits all but the few longest names. */
export function wantedNameWidth<T>(rows: TreeRow<T>[]): number {
  const widthOf = ({ node, depth, open }: TreeRow<T>) => {
    const hasSlots = node.item !== null && open !== undefined;
    return indentOf(depth) + 20 + node.label.length * CHAR_PX + (hasSlots ? SLOTS_CHIP_PX : 0);
  };
  return Math.round(quantile(rows.slice(0, MEASURED_ROWS), 0.98, widthOf) ?? 0);
}

/** Drops optional columns until the names fit. */
export function fitColumns<T>(all: Column<T>[], wantedByNames: number, width: number) {
  const roomBeside = (columns: Column<T>[]) => width - sum(columns, (column) => column.width);
  const droppable = all
    .filter((column) => column.dropOrder)
    .sort((a, b) => (b.dropOrder ?? 0) - (a.dropOrder ?? 0));
  let columns = all;
  for (const column of droppable) {
    if (roomBeside(columns) >= clamp(wantedByNames, MIN_NAME_PX, DISTINCT_NAME_PX)) break;
    columns = columns.filter((other) => other !== column);
  }
  return { columns, nameWidth: clamp(wantedByNames, MIN_NAME_PX, roomBeside(columns)) };
}
