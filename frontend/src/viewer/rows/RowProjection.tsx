import { extent, sort } from "d3-array";
import type { RowPoint, RowReport } from "../../api/types";
import { paletteColour } from "../../catalog/colours";
import { placeLabels, type Spot } from "../../charts/labels";
import { PointLabels } from "../../charts/PointLabels";
import { formatPercent, plural } from "../../lib/format";
import { type Size, useSize } from "../../lib/hooks";
import { navigate } from "../../state/location";
import type { Change } from "../../state/settings";

const MARGIN_PX = 14;
const LABEL_CHARS = 16;

function fitTo(points: RowPoint[], { width, height }: Size): (spot: Spot) => Spot {
  const spots = points.flatMap(({ a, b }) => (b ? [a, b] : [a]));
  const scale = (component: 0 | 1, pixels: number) => {
    const [low = 0, high = 0] = extent(spots, (spot) => spot[component]);
    return (value: number) =>
      MARGIN_PX + (high > low ? (value - low) / (high - low) : 0.5) * (pixels - 2 * MARGIN_PX);
  };
  const [x, y] = [scale(0, width), scale(1, height)];
  return ([first, second]) => [x(first), height - y(second)];
}

interface Props {
  report: RowReport;
  /** What a row is called: a row or a column. */
  noun: string;
  toRow(row: number): Change;
}

/** Plots the rows' first two principal components. For a pair, a line joins each A to its B. */
export function RowProjection({ report, noun, toRow }: Props) {
  const { projection, top, moved, count } = report;
  const tokens = new Map(report.tokens);
  const [frame, size] = useSize();
  const locate = fitTo(projection.points, size);
  const points = projection.points.map(({ row, a, b }) => ({
    row,
    text: tokens.get(row)?.slice(0, LABEL_CHARS),
    from: locate(a as Spot),
    at: locate((b ?? a) as Spot),
  }));
  const labels = placeLabels(
    top.flatMap(({ row }) => points.find((point) => point.row === row) ?? []),
    points.map(({ at }) => at),
    size,
  );
  const isLabelled = (row: number) => labels.some((label) => label.row === row);
  const isPair = moved !== null;
  const [colourA, colourB] = [0, 1].map((position) => `var(--${paletteColour(position)})`);
  const [across, up] = projection.explained.map(formatPercent);
  return (
    <figure class="projection">
      <figcaption>
        PCA of {points.length < count ? "a sample of " : ""}
        {plural(points.length, noun)}
      </figcaption>
      <div class="plot" ref={frame}>
        <svg role="img" aria-label={`The ${noun}s' first two principal components`}>
          {sort(points, ({ row }) => isLabelled(row)).map(({ row, from, at }) => (
            <g
              key={row}
              class={isLabelled(row) ? "pickable" : "pickable faint"}
              onPointerUp={() => navigate(toRow(row))}
            >
              <title>{`${noun} ${row} ${tokens.get(row) ?? ""}`.trim()}</title>
              {isPair && <path d={`M${from}L${at}`} stroke={colourB} />}
              <circle
                cx={from[0]}
                cy={from[1]}
                r="2.5"
                fill={isPair ? "none" : colourA}
                stroke={colourA}
              />
              {isPair && <circle cx={at[0]} cy={at[1]} r="2.5" fill={colourB} />}
            </g>
          ))}
          <PointLabels labels={labels} />
        </svg>
      </div>
      <div class="legend">
        {isPair && (
          <span class="legend-entry">
            <i class="dot hollow" style={{ color: colourA }} />A
            <i class="dot" style={{ background: colourB }} />B
          </span>
        )}
        <span class="push">
          variance: {across} across, {up} up
        </span>
      </div>
    </figure>
  );
}
