/** The colours of the history map. */

import { quantileSorted } from "d3-array";
import type { History } from "../api/types";
import type { Scale } from "../charts/scales";
import { formatNumber, formatPercent } from "../lib/format";
import { finite } from "../lib/numbers";

export type Metric = History["metric"];

/** The scale is capped, or a diverged run's huge changes would give all others one colour. */
const LARGEST_CHANGE = 10;
const TAIL = 0.02;

export const isChange = (metric: Metric) => metric !== "norm" && metric !== "zeros";

export const formatMetric = (metric: Metric, value: number | string) =>
  metric === "norm" ? formatNumber(value, 3) : formatPercent(value);

/** Null while there is nothing to colour. */
export function scaleFor({ columns }: Pick<History, "columns">, metric: Metric): Scale | null {
  const positive = Float64Array.from(
    columns.flatMap(({ values, marks }) => values?.filter((_, at) => !marks[at]) ?? []),
    (value) => finite(value) ?? 0,
  )
    .filter((value) => value > 0)
    .sort();
  if (positive.length === 0) return null;
  const at = (share: number) => quantileSorted(positive as unknown as number[], share) ?? 0;
  if (metric === "zeros") return { low: 0, high: at(1), logarithmic: false };
  const high = isChange(metric) ? Math.min(at(1 - TAIL), LARGEST_CHANGE) : at(1 - TAIL);
  return { low: Math.min(at(TAIL), high / 2), high, logarithmic: true };
}
