import { extent, max, range, sum } from "d3-array";
import type { Histogram, TracePoint } from "../api/types";
import { shareOf, valueTicks } from "../charts/scales";
import { formatNumber } from "../lib/format";
import { useSize } from "../lib/hooks";
import { clamp } from "../lib/numbers";
import { columnLabel } from "./cells";
import { type Extent, sharedAxis } from "./ridgeAxis";

const MAX_RIDGES = 24;
const AXIS_PX = 20;
const LABELS_PX = 100;
const LABEL_LETTERS = 12;
const LABEL_HEIGHT_PX = 14;

/** At most `MAX_RIDGES`, evenly spread, with the first and the last. */
export function sampleEvenly<T>(points: T[]): T[] {
  if (points.length <= MAX_RIDGES) return points;
  const stride = (points.length - 1) / (MAX_RIDGES - 1);
  return range(MAX_RIDGES).map((ridge) => points[Math.round(ridge * stride)] as T);
}

const shortened = (label: string) =>
  label.length > LABEL_LETTERS ? `…${label.slice(1 - LABEL_LETTERS)}` : label;

/** Merges adjacent bins, because overlapping outlines are easier to read with fewer. */
function mergeBinPairs(histogram?: Histogram | null): Histogram {
  const { counts, edges } = histogram ?? { counts: [], edges: [] };
  return {
    counts: range(0, counts.length, 2).map((bin) => sum(counts.slice(bin, bin + 2))),
    edges: edges.filter((_, edge) => edge % 2 === 0 || edge === counts.length),
  };
}

/** A histogram for each step, the oldest at the back, as in TensorBoard's Histograms tab. */
export function Ridges({ points, colour }: { points: TracePoint[]; colour: string }) {
  const [frame, size] = useSize();
  const histograms = points.map(({ histogram, summary }) =>
    summary.min === null ? undefined : histogram,
  );
  const extents = points.map(({ summary }): Extent | null =>
    summary.min === null ? null : [Number(summary.min), Number(summary.max)],
  );
  const axis = sharedAxis(extents.filter((one) => one !== null));
  const isOffAxis = extents.map((one) => one && (one[0] < axis[0] || one[1] > axis[1]));
  const edgesOf = (drawn: typeof histograms) => drawn.flatMap((one) => one?.edges ?? []);
  const [low = 0, high = 1] = extent(edgesOf(histograms.filter((_, at) => !isOffAxis[at])));
  const width = Math.max(size.width - LABELS_PX, 1);
  const floor = size.height - AXIS_PX;
  const scaleOf = (low: number, high: number) => (value: number) =>
    shareOf({ low, high, logarithmic: false }, value) * width;
  const x = scaleOf(low, high);
  const rise = Math.max(0, (floor - 2) * clamp(2 / (points.length + 1), 0.25, 0.7));
  const gap = (floor - 2 - rise) / Math.max(1, points.length - 1);
  const labelEvery = Math.ceil(LABEL_HEIGHT_PX / (gap || LABEL_HEIGHT_PX));

  return (
    <div class="plot ridges" ref={frame} style={{ "--colour": `var(--${colour})` }}>
      <svg role="img" aria-label="The distribution of values at each step">
        {valueTicks(low, high, width / 90).map((value) => (
          <g key={value}>
            <path class="rule" d={`M${x(value)},0V${floor + 3}`} />
            <text x={x(value)} y={floor + 15} text-anchor={x(value) < 20 ? "start" : "middle"}>
              {formatNumber(value, 3)}
            </text>
          </g>
        ))}
        {points.map((point, position) => {
          const base = floor - (points.length - 1 - position) * gap;
          const { counts, edges } = mergeBinPairs(histograms[position]);
          const peak = max(counts) || 1;
          const own = isOffAxis[position] && scaleOf(edges[0] ?? 0, edges.at(-1) ?? 1);
          const place = own || x;
          const span = `${formatNumber(point.summary.min, 3)} to ${formatNumber(point.summary.max, 3)}`;
          const tops = counts.map(
            (count, bin) =>
              `L${(place(edges[bin] ?? 0) + place(edges[bin + 1] ?? 0)) / 2},${base - (count / peak) * rise}`,
          );
          const [from, to] = [place(edges[0] ?? low), place(edges.at(-1) ?? high)];
          const isLabelled = (points.length - 1 - position) % labelEvery === 0;
          const { nans, infs } = point.summary;
          return (
            <g
              key={point.checkpoint}
              class={`ridge${counts.length > 0 ? "" : " empty"}${own ? " off-axis" : ""}`}
            >
              <title>{`${point.checkpoint}: ${span}`}</title>
              <path d={`M0,${base}H${from}${tops.join("")}L${to},${base}H${width}`} />
              {own && (isLabelled || !isOffAxis[position - 1]) && (
                <text class="own-scale" x={2} y={base - 8}>
                  own scale: {span}
                </text>
              )}
              {isLabelled && (
                <text x={width + 6} y={base + 3}>
                  {shortened(columnLabel(point))}
                  {nans + infs > 0 && <tspan class="alarming"> {nans > 0 ? "NaN" : "Inf"}</tspan>}
                </text>
              )}
            </g>
          );
        })}
      </svg>
    </div>
  );
}
