import { extent, max, quantile } from "d3-array";
import type { HistoryColumn, Scalars } from "../api/types";
import { chosenLabel } from "../catalog/scalars";
import { scaleBetween } from "../charts/scales";
import { formatNumber } from "../lib/format";
import { useSize } from "../lib/hooks";
import { finite } from "../lib/numbers";
import { CURVE_PX, Curve, type CurvePoint } from "./Curve";
import { columnLabel, MARK_TEXTS } from "./cells";
import { formatMetric, type Metric } from "./scale";
import { positionOfStep } from "./stepAxis";

const STEPS_PX = 24;
const CHAR_PX = 7;
const LOGARITHMIC_RATIO = 100;
/** The scalar's axis ends at this many times its usual value, or an explosion would flatten it. */
const EXPLOSION = 1000;
/** The whole model's axis spans at least this share of its top, so that noise is no pattern. */
const LEAST_SPAN = 0.1;

interface Props {
  columns: HistoryColumn[];
  /** Null if there is no scalar to draw. */
  scalars: Scalars | null;
  metric: Metric;
  colour: string;
}

export const headerHeightFor = (columns: HistoryColumn[], scalars: Scalars | null) =>
  STEPS_PX + CURVE_PX * (Number(scalars !== null) + Number(columns.length > 1));

function ScalarCurve({
  columns,
  scalars,
  colour,
  width,
}: Props & { scalars: Scalars; width: number }) {
  const steps = columns.map(({ step }) => step ?? 0);
  const points = scalars.steps
    .map((step, i): CurvePoint => {
      const [x, value] = [positionOfStep(steps, step) * width, finite(scalars.values[i])];
      return { x, value, fault: value === null ? "NaN or Inf" : undefined };
    })
    .filter(({ x }) => x >= 0 && x <= width);
  const [low, peak = 0] = extent(points, ({ value }) => value);
  const ceiling = (quantile(points, 0.9, ({ value }) => value) ?? 0) * EXPLOSION;
  const high = ceiling > 0 ? Math.min(peak, ceiling) : peak;
  const name = chosenLabel(scalars);
  return (
    <Curve
      {...{ name, points, colour, width }}
      scale={low === undefined ? null : scaleBetween(low, high, LOGARITHMIC_RATIO)}
      axis={[`${high < peak ? "≥ " : ""}${formatNumber(high, 3)}`, name, formatNumber(low, 3)]}
    />
  );
}

/** The map's measure for all its variables together. */
function ModelCurve({ columns, metric, width }: Props & { width: number }) {
  const points = columns.map((column, position): CurvePoint => {
    const mark = column.problem ? "unreadable" : column.whole_mark;
    const fault = mark ? MARK_TEXTS[mark] : undefined;
    const value = mark ? null : finite(column.whole);
    const text = value === null ? fault : formatMetric(metric, value);
    const tooltip = text && `${columnLabel(column)}${column.sampled ? ", sampled" : ""}: ${text}`;
    return { x: ((position + 0.5) / columns.length) * width, value, fault, tooltip };
  });
  const [least, high = 0] = extent(points, ({ value }) => value);
  const low = Math.min(least ?? 0, high * (1 - LEAST_SPAN));
  const title = `${columns.some(({ sampled }) => sampled) ? "≈ " : ""}whole model`;
  return (
    <Curve
      name="Whole model"
      colour="bars"
      {...{ points, width }}
      scale={least === undefined ? null : scaleBetween(low, high, LOGARITHMIC_RATIO)}
      axis={[formatMetric(metric, high), title, formatMetric(metric, low)]}
    />
  );
}

/** The step of each column and, above them, the whole model's line and a scalar such as the loss. */
export function MapHeader(props: Props) {
  const { columns, scalars } = props;
  const [frame, { width }] = useSize();
  const labels = columns.map(columnLabel);
  const labelPx = Math.min(max(labels, ({ length }) => length) ?? 1, 16) * CHAR_PX + 12;
  const every = Math.ceil((labelPx * columns.length) / Math.max(width, 1));
  const share = 100 / columns.length;
  return (
    <div class="map-header" ref={frame}>
      {scalars && <ScalarCurve {...props} {...{ scalars, width }} />}
      {columns.length > 1 && <ModelCurve {...props} width={width} />}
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
