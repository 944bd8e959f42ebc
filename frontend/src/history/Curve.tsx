import { type Scale, shareOf } from "../charts/scales";

export const CURVE_PX = 50;
const MARGIN_PX = 8;
const FLOOR_PX = CURVE_PX - MARGIN_PX;
const DOT_SPACING_PX = 8;
const FAULT_TEXT_PX = 60;

export interface CurvePoint {
  x: number;
  value: number | null;
  /** Why there is no value, such as "NaN". */
  fault?: string | undefined;
  /** A point with a tooltip gets a dot. */
  tooltip?: string | undefined;
}

interface Props {
  name: string;
  points: CurvePoint[];
  /** Null if no point has a value. */
  scale: Scale | null;
  axis: [high: string, title: string, low: string];
  colour: string;
  width: number;
}

/** A small line chart above the map. A fault is a red dash, and the first is named. */
export function Curve({ name, points, scale, axis: [high, title, low], colour, width }: Props) {
  const y = (value: number) =>
    FLOOR_PX - (scale ? shareOf(scale, value) : 0) * (FLOOR_PX - MARGIN_PX);
  const line = points.map(({ x, value }, i) =>
    value === null ? "" : `${points[i - 1]?.value == null ? "M" : "L"}${x},${y(value)}h0`,
  );
  const faulty = points.filter(({ fault }) => fault);
  const radius = width > DOT_SPACING_PX * points.length ? 2.5 : 0;
  return (
    <div class="curve" style={{ height: `${CURVE_PX}px`, "--colour": `var(--${colour})` }}>
      <svg role="img" aria-label={`${name} by step`} height={CURVE_PX} width={width}>
        <path d={line.join("")} />
        <path class="faults" d={faulty.map(({ x }) => `M${x - 3},${FLOOR_PX}h6`).join("")} />
        {faulty[0] && (
          <text x={Math.min(faulty[0].x - 3, width - FAULT_TEXT_PX)} y={FLOOR_PX - 6}>
            {faulty[0].fault}
          </text>
        )}
        {points.map(
          ({ x, value, tooltip }) =>
            tooltip && (
              <circle
                key={x}
                cx={x}
                cy={value === null ? FLOOR_PX : y(value)}
                r={radius}
                class={value === null ? "faults" : undefined}
              >
                <title>{tooltip}</title>
              </circle>
            ),
        )}
      </svg>
      <div class="curve-axis">
        <span class="clip" title={title}>
          {/* A tag such as validation/loss may wrap at its slashes. */}
          {title.replaceAll("/", "/\u200b")}
          {scale?.logarithmic && " (log)"}
        </span>
        <span>{scale && high}</span>
        <span>{scale && low}</span>
      </div>
    </div>
  );
}
