import { extent } from "d3-array";
import type { HistoryColumn } from "../api/types";
import { finite } from "../lib/numbers";
import { columnLabel, MARK_TEXTS } from "./cells";
import { formatMetric, type Metric } from "./scale";

export const WHOLE_PX = 48;
const MARGIN_PX = 6;

interface Props {
  columns: HistoryColumn[];
  metric: Metric;
  width: number;
}

/** The map's measure for all its variables together. A checkpoint with a fault is a red dash. */
export function WholeLine({ columns, metric, width }: Props) {
  const points = columns.map((column, position) => {
    const mark = column.problem ? "unreadable" : column.whole_mark;
    const x = ((position + 0.5) / columns.length) * width;
    const label = columnLabel(column) + (column.sampled ? ", sampled" : "");
    return { x, mark, label, value: mark ? null : finite(column.whole) };
  });
  const [low = 0, high] = extent(points, ({ value }) => value);
  const isLogarithmic = low > 0 && (high ?? low) / low > 100;
  const warp = isLogarithmic ? Math.log : Number;
  const y = (value: number) =>
    WHOLE_PX -
    MARGIN_PX -
    ((warp(value) - warp(low)) / (warp(high ?? low) - warp(low)) || 0) * (WHOLE_PX - 2 * MARGIN_PX);
  const line = points.map(({ x, value }, i) =>
    value === null ? "" : `${points[i - 1]?.value == null ? "M" : "L"}${x},${y(value)}h0`,
  );
  return (
    <div class="whole-line" style={{ height: `${WHOLE_PX}px` }}>
      <svg role="img" aria-label="Whole model by step" height={WHOLE_PX} width={width}>
        <path class="curve" d={line.join("")} />
        {points.map(({ x, value, mark, label }, position) =>
          mark ? (
            <path key={position} class="gaps" d={`M${x - 4},${WHOLE_PX - MARGIN_PX}h8`}>
              <title>{`${label}: ${MARK_TEXTS[mark]}`}</title>
            </path>
          ) : (
            value !== null && (
              <circle key={position} cx={x} cy={y(value)} r={width > 8 * columns.length ? 2.5 : 0}>
                <title>{`${label}: ${formatMetric(metric, value)}`}</title>
              </circle>
            )
          ),
        )}
      </svg>
      <div class="curve-axis">
        <span>{high !== undefined && formatMetric(metric, high)}</span>
        <span class="clip">
          {columns.some(({ sampled }) => sampled) && "≈ "}whole model{isLogarithmic && " (log)"}
        </span>
        <span>{high !== undefined && formatMetric(metric, low)}</span>
      </div>
    </div>
  );
}
