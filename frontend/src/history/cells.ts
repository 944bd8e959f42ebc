import type { HistoryColumn } from "../api/types";
import { formatMetric, isChange, type Metric } from "./scale";

export type CellKind =
  "pending" | "blank" | "zero" | "unseen" | "value" | HistoryColumn["marks"][number];

export interface MapCell {
  kind: CellKind;
  text: string;
  value: number;
}

export const MARK_TEXTS = {
  nan: "NaN",
  inf: "Inf",
  absent: "absent",
  shape: "new shape",
  unreadable: "unreadable",
};

export const zeroText = (metric: Metric) =>
  metric === "run" || metric === "base"
    ? "identical"
    : isChange(metric)
      ? "unchanged"
      : formatMetric(metric, 0);

/** What the map shows for the variable at `position` in one checkpoint. */
export function cellOf(column: HistoryColumn, position: number, metric: Metric): MapCell {
  const mark = column.problem ? "unreadable" : column.marks[position];
  const value = column.values?.[position];
  if (mark) return { kind: mark, text: MARK_TEXTS[mark], value: 0 };
  if (!column.values) return { kind: "pending", text: "", value: 0 };
  if (value == null) return { kind: "blank", text: "", value: 0 };
  if (column.sampled?.[position]) {
    const kind = value === 0 ? "unseen" : "value";
    return { kind, text: `≈ ${formatMetric(metric, value)}`, value: Number(value) };
  }
  if (value === 0) return { kind: "zero", text: zeroText(metric), value };
  return { kind: "value", text: formatMetric(metric, value), value: Number(value) };
}

export const columnLabel = ({ step, checkpoint }: { step: number | null; checkpoint: string }) =>
  step === null ? checkpoint : String(step);

/** Groups adjacent cells of the same kind. */
export function groupAdjacent(cells: MapCell[]) {
  const stretches: { kind: CellKind; first: number; count: number }[] = [];
  cells.forEach(({ kind }, column) => {
    const last = stretches.at(-1);
    if (last?.kind === kind) last.count++;
    else stretches.push({ kind, first: column, count: 1 });
  });
  return stretches;
}
