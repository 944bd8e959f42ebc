import { extent, max, quantile } from "d3-array";
import type { HistoryColumn, Scalars } from "../api/types";
import { chosenLabel } from "../catalog/scalars";
import { formatNumber } from "../lib/format";
import { useSize } from "../lib/hooks";
import { finite } from "../lib/numbers";
import { columnLabel } from "./cells";
import type { Metric } from "./scale";
import { positionOfStep } from "./stepAxis";
import { WholeLine } from "./WholeLine";

export const STEPS_PX = 26;
export const CURVE_PX = 52;
const CHAR_PX = 7;
const EXPLOSION = 1000;

interface Props {
  columns: HistoryColumn[];
  /** Null if there is no scalar to draw. */
  scalars: Scalars | null;
  colour: string;
}

function Curve({ columns, scalars, colour, width }: Props & { scalars: Scalars; width: number }) {
  const steps = columns.map(({ step }) => step ?? 0);
  const points = scalars.steps
    .map((step, i) => ({
      x: positionOfStep(steps, step) * width,
      value: finite(scalars.values[i]),
    }))
    .filter(({ x }) => x >= 0 && x <= width);
  const [low, peak] = extent(points, ({ value }) => value);
  // The axis is capped, or an exploding loss would flatten the earlier part of the curve.
  const ceiling = (quantile(points, 0.9, ({ value }) => value) ?? 0) * EXPLOSION;
  const isCut = peak !== undefined && ceiling > 0 && peak > ceiling;
  const high = isCut ? ceiling : peak;
  const isLogarithmic = low !== undefined && low > 0 && (high ?? low) / low > 100;
  const transform = isLogarithmic ? Math.log : Number;
  const y = (value: number) =>
    4 +
    ((transform(high ?? 0) - transform(value)) / (transform(high ?? 0) - transform(low ?? 0)) ||
      0) *
      (CURVE_PX - 8);
  const line = points.map(({ x, value }, i) =>
    value === null ? "" : `${points[i - 1]?.value == null ? "M" : "L"}${x},${y(value)}h0`,
  );
  const nonFinite = points.filter(({ value }) => value === null);
  const firstNonFinite = nonFinite[0]?.x;
  return (
    <>
      <svg
        role="img"
        aria-label={`${chosenLabel(scalars)} by step`}
        height={CURVE_PX}
        width={width}
      >
        <path class="curve" d={line.join("")} stroke={`var(--${colour})`} />
        <path class="gaps" d={nonFinite.map(({ x }) => `M${x - 2},${CURVE_PX - 4}h4`).join("")} />
        {firstNonFinite !== undefined && (
          <text x={Math.min(firstNonFinite + 4, width - 60)} y={CURVE_PX - 10}>
            NaN or Inf
          </text>
        )}
      </svg>
      <div class="curve-axis" style={{ height: `${CURVE_PX}px` }}>
        <span>
          {isCut && "≥ "}
          {formatNumber(high, 3)}
        </span>
        <span class="clip">
          {chosenLabel(scalars)}
          {isLogarithmic && " (log)"}
        </span>
        <span>{formatNumber(low, 3)}</span>
      </div>
    </>
  );
}

/** The step of each column and, above them, the whole model's line and a scalar such as the loss. */
export function MapHeader({ columns, scalars, colour, metric }: Props & { metric: Metric }) {
  const [frame, { width }] = useSize();
  const labels = columns.map(columnLabel);
  const labelPx = Math.min(max(labels, ({ length }) => length) ?? 1, 16) * CHAR_PX + 12;
  const every = Math.ceil((labelPx * columns.length) / Math.max(width, 1));
  const share = 100 / columns.length;
  return (
    <div class="map-header" ref={frame}>
      {scalars && <Curve {...{ columns, scalars, colour, width }} />}
      {columns.length > 1 && <WholeLine {...{ columns, metric, width }} />}
      <div class="map-steps" style={{ height: `${STEPS_PX}px` }}>
        {labels.map((label, position) => {
          const middle = position + 0.5;
          const fits = middle >= every / 2 && columns.length - middle >= every / 2;
          return (
            fits &&
            (position + 1) % every === 0 && (
              <span
                key={position}
                class="clip"
                title={columns[position]?.checkpoint}
                style={{ left: `${middle * share}%`, maxWidth: `${every * share}%` }}
              >
                {label}
              </span>
            )
          );
        })}
      </div>
    </div>
  );
}
